"""MLflow's UI in a fresh Chromium, on a laptop's screen."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_READ_TABLE = """() => {
    const isOnScreen = cell => cell.getBoundingClientRect().right <= innerWidth - 20;
    const headers = [...document.querySelectorAll('.ag-header-cell')].filter(isOnScreen);
    const names = Object.fromEntries(headers.map(cell => [cell.getAttribute('col-id'), cell.innerText.trim()]));
    const rows = [];
    for (const cell of [...document.querySelectorAll('.ag-row .ag-cell')].filter(isOnScreen)) {
        const index = cell.closest('.ag-row').getAttribute('row-index');
        (rows[index] ??= {})[names[cell.getAttribute('col-id')]] = cell.innerText.trim().split('\\n').pop();
    }
    rows.forEach(row => delete row.Created);  // how long ago
    return rows.filter(row => row['Run Name']);
}"""


@contextmanager
def browser_page(width=1280, height=800):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(60_000)
        yield page
        browser.close()


def table_rows(page, count, metric="best_dev_accuracy"):
    """Each row's cells that need no scrolling, by their columns' headings, once `count` rows show the metric."""
    page.wait_for_function(f"({_READ_TABLE})().filter(row => row.{metric}).length >= {count}")
    return page.evaluate(_READ_TABLE)


def chart_axes(page):
    """Of the parallel coordinates plot."""
    labels = page.locator(".parcoords .dimension .label")
    labels.first.wait_for()
    return labels.evaluate_all("labels => labels.map(label => label.__data__)")
