"""The time from a key to the redrawn screen, with 10,000 cgroups of which 100 run."""

from .browser import BACKSPACE, DOWN, END, ENTER, HOME, UP, Browser, browsing
from .figures import Figure, against, table
from .rig import Rig, crowd, grown

# Each action's keys leave the view as they found it.
ACTIONS = {
    "Move": (DOWN, UP),
    "Last row, first row": (END, HOME),
    "Sort": (">", "<"),
    "Ranking, tree": ("t", "t"),
    "Detail pane": ("d", "d"),
    "Type a filter": ("/", "g", "9", BACKSPACE, BACKSPACE, ENTER),
}


def _time_actions(browser: Browser, rounds: range) -> dict[str, Figure]:
    """For each action, its slowest key."""
    times: dict[str, list[list[float]]] = {
        name: [[] for _ in keys] for name, keys in ACTIONS.items()
    }
    for _ in rounds:
        for name, keys in ACTIONS.items():
            for key, so_far in zip(keys, times[name]):
                so_far.append(browser.press(key))
            # A new view's first sample comes early, and its screen is not the next key's.
            browser.watch(0.2)
    figures = {name: [Figure(each, "ms") for each in keys] for name, keys in times.items()}
    return {name: max(keys, key=lambda figure: figure.value) for name, keys in figures.items()}


def keys(rig: Rig) -> list[str]:
    with grown(10000) as tree, crowd(tree.leaves(100)), browsing(rig) as browser:
        browser.watch(2.5)
        browser.press("*")
        browser.check_counted(tree, tree.leaves(100))
        everything = _time_actions(browser, rig.rounds(7))
        browser.check_counted(tree, tree.leaves(100))
        browser.press("a")
        active = _time_actions(browser, rig.rounds(7))
    rows = []
    for name in ACTIONS:
        slower = max(active[name], everything[name], key=lambda figure: figure.value)
        rows.append([name, active[name], everything[name], *against(slower, 16)])
    return [
        table(
            ("Keys", "Those that ran, unfolded", "All 10,000, unfolded", "Target", "Result"), rows
        )
    ]
