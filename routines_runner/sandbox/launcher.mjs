// Runs one shell script inside sandbox-runtime: `node launcher.mjs REQUEST.json`.
// The package's own `srt` command would swallow signals, and put its files in the working directory.
import { spawn } from "node:child_process";
import { appendFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";

const MOST_REFUSALS = 100;
const CLOSING_MS = 1000;
const ASKING_MS = 20;
const request = JSON.parse(readFileSync(process.argv[2], "utf8"));
const report = (kind, text = "") =>
  appendFileSync(request.report, `${kind} ${text.replace(/\s+/g, " ")}\n`);

function reportRefusals(violations) {
  const seen = new Set();
  violations.subscribe((latest) => {
    const address = /^deny network-outbound (\S+)/.exec(latest.at(-1)?.line ?? "")?.[1];
    if (address && !seen.has(address) && seen.size < MOST_REFUSALS) {
      seen.add(address);
      report("refused", address);
    }
  });
}

async function askForLeave() {
  writeFileSync(request.leave, "");
  let answer;
  while (!(answer = readFileSync(request.leave, "utf8"))) await setTimeout(ASKING_MS);
  rmSync(request.leave);
  return answer === "yes";
}

// It is asked about each host that is not allowed. Connections that come together get one answer.
let leave;
async function mayConnect({ host }) {
  if (!request.hostsByLeave.includes(host)) return false;
  leave ??= askForLeave().finally(() => (leave = undefined));
  return leave;
}

// The library returns a shell command, in which the profile is one word in single quotes.
function withRules(command) {
  if (!request.rules) return command;
  const profile = / \/usr\/bin\/sandbox-exec -p '[^']*(?:'"'"'[^']*)*'/;
  if (!profile.test(command)) throw new Error("sandbox-runtime gave no Seatbelt profile");
  return command.replace(profile, (found) => `${found}'\n${request.rules.replaceAll("'", `'"'"'`)}'`);
}

// No signal crosses into the sandbox, so the script reads their names from descriptor 3.
// It writes an empty line there as it starts, and at its end the name of each process that is left.
function run(command) {
  const names = ["PATH", ...request.variables];
  const child = spawn("/bin/sh", ["-c", `exec ${command}`], {
    env: Object.fromEntries(names.map((name) => [name, process.env[name]])),
    stdio: ["inherit", "inherit", "inherit", "pipe"],
    detached: request.detached,
  });
  const script = child.stdio[3].on("error", () => {}).once("data", () => report("started"));
  createInterface(script).on("error", () => {}).on("line", (name) => name && report("left", name));
  for (const name of ["INT", "TERM", "HUP"]) {
    process.removeAllListeners(`SIG${name}`).on(`SIG${name}`, () => script.write(`${name}\n`));
  }
  return new Promise((resolve, reject) => {
    child.on("error", reject);
    child.on("exit", (code, signal) => resolve(code ?? 128 + constants.signals[signal]));
  });
}

try {
  const { SandboxManager } = await import(pathToFileURL(request.library));
  await SandboxManager.initialize(request.settings, mayConnect);
  // Without its socket filter, the library would only warn.
  const { warnings } = SandboxManager.checkDependencies();
  if (warnings.length) throw new Error(warnings.join("; "));
  reportRefusals(SandboxManager.getSandboxViolationStore());
  const options = { commandId: "step" };
  const { script, shell } = request;
  const command = await SandboxManager.wrapWithSandbox(script, shell, undefined, undefined, options);
  const code = await run(withRules(command));
  SandboxManager.cleanupAfterCommand();
  // It would wait for ever on a connection that an allowed host keeps open.
  await Promise.race([SandboxManager.reset(), setTimeout(CLOSING_MS)]);
  process.exit(code);
} catch (error) {
  report("error", error.message);
  process.exit(126);
}
