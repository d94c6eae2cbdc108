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
const HTTPS_PORT = 443;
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

// Connections that come together get one answer.
let leave;
const awaitLeave = () => (leave ??= askForLeave().finally(() => (leave = undefined)));

// The library asks only about a host that no pattern allows. So it is not told of the patterns that
// cover a host which needs leave, and those are judged here.
async function initialize(manager, library) {
  const { matchesDomainPatternWithPort: matches } = await import(new URL("domain-pattern.js", library));
  const { settings, hostsByLeave } = request;
  const patterns = settings.network.allowedDomains;
  const needsLeave = (pattern) => hostsByLeave.some((host) => matches(host, HTTPS_PORT, pattern));
  settings.network.allowedDomains = patterns.filter((pattern) => !needsLeave(pattern));
  await manager.initialize(settings, async ({ host, port }) => {
    if (hostsByLeave.includes(host)) return awaitLeave();
    return patterns.some((pattern) => matches(host, port, pattern));
  });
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
  process.env.HOME = process.cwd(); // or the library would make some logs in the real one writable
  const library = pathToFileURL(request.library);
  const { SandboxManager } = await import(library);
  await initialize(SandboxManager, library);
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
