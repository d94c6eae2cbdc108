"""A proposal of two runs, to photograph. A command plays the agent."""

from tests.support.repo import Repo

BASKET = '''"""A customer's basket, and what it costs."""

from dataclasses import dataclass, field
{imports}

@dataclass
class Basket:
    lines: list = field(default_factory=list)
    discount: {kind} = {zero}

    def add(self, price, count=1):
        if count < 1:
            raise ValueError("a line needs at least one piece")
        self.lines.append(({price}, count))

    def total(self):
        """Return what the customer pays{how}."""
        gross = sum(price * count for price, count in self.lines)
        return {total}
'''
TESTS = """import unittest

from shop.basket import Basket


class Totals(unittest.TestCase):
    def test_a_discount_is_taken_off_the_whole(self):
        basket = Basket(discount={discount})
        basket.add({price}, count=2)
        self.assertEqual({total}, {expected})
"""
MONEY = '''"""Amounts of money. A float cannot hold 0.10, so none is used."""

from decimal import {rounding}, Decimal

CENT = Decimal("0.01")


def to_cents(amount: Decimal) -> Decimal:
    return amount.quantize(CENT, rounding={rounding})
'''
BEFORE = {
    ".gitignore": "__pycache__\n",
    "shop/basket.py": BASKET.format(
        imports="",
        kind="float",
        zero="0.0",
        price="float(price)",
        how="",
        total="round(gross * (1 - self.discount), 2)",
    ),
    "tests/__init__.py": "",
    "tests/test_basket.py": TESTS.format(
        discount="0.5", price="2.675", total="basket.total()", expected="2.67"
    ),
    "docs/prices.md": "# Prices\n\nA total is rounded once, after the discount.\n",
    "uv.lock": "version = 1\n",
}
NIGHTS = [
    (
        "Count money in decimals",
        "A basket of 2 × 2.675 at half price came to **2.67**, since `float` cannot hold 2.675. "
        "Prices are now `Decimal`, and are rounded in one place.",
        {
            "shop/basket.py": BASKET.format(
                imports="from decimal import Decimal\n\nfrom shop.money import to_cents\n",
                kind="Decimal",
                zero="Decimal(0)",
                price="Decimal(str(price))",
                how=", to the cent",
                total="to_cents(gross * (1 - Decimal(self.discount)))",
            ),
            "shop/money.py": MONEY.format(rounding="ROUND_HALF_EVEN"),
            "tests/test_basket.py": TESTS.format(
                discount='"0.5"', price="2.675", total="str(basket.total())", expected='"2.68"'
            ),
            "uv.lock": "version = 1\n"
            + "".join(f'\n[[package]]\nname = "p{n}"\n' for n in range(90)),
        },
    ),
    (
        "Count money in decimals, and round half a cent up",
        "Done. `to_cents` now uses `ROUND_HALF_UP`, and the manual says so.",
        {
            "shop/money.py": MONEY.format(rounding="ROUND_HALF_UP"),
            "docs/prices.md": "# Prices\n\nA total is rounded once, half up, after the discount.\n",
        },
    ),
]
REPLY = "Our invoices round half up. Please match them."


def propose(world, folder):
    """Returns the proposal. The second run is a reply to the first."""
    repo, night = world.repo, Repo(folder / "night")
    repo.commit(BEFORE)
    repo.routine(
        "fix-bugs",
        command=f"cp -r {night.root}/files/. . && cat {night.root}/summary",
        verify="python3 -m unittest",
        worktree=True,
        description="Mend one reported bug",
    )
    run = None
    for summary, answer, files in NIGHTS:
        night.write("summary", summary)
        for name, text in files.items():
            night.write(f"files/{name}", text)
        run = repo.json("reply", run["id"], REPLY) if run else repo.trigger("fix-bugs")
        stored = world.store.runs.get(run["id"])
        world.store.runs.update(stored, answer=answer, engine="claude", cost_usd=len(answer) / 400)
    repo.write(".claude/routines/fix-bugs.md", "---\nworktree: true\n---\nMend one reported bug.\n")
    return world.store.proposals.pending_for(world.project.id, "fix-bugs", "")
