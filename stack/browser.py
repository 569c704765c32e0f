"""HistomicsUI in Chromium, driven as a pathologist would drive it."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

from playwright.sync_api import Browser, Locator, Page, sync_playwright

from stack.girder import PASSWORD, Server
from stack.installs import UnavailableError

PATIENCE_MS = 1000 * int(os.environ.get("SVGPCR_BROWSER_PATIENCE_S", 240))
FLAGS = (
    *("--use-angle=swiftshader", "--enable-unsafe-swiftshader"),  # WebGL without a GPU.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
ON_LOAD = """addEventListener("DOMContentLoaded", () => {
    const geojs = window.girder?.plugins.large_image_annotation.views.ViewerWidget.geojs;
    if (!geojs) return;
    girder.utilities.PluginUtils.wrap(geojs, "render", function (render) {
        window.painter = this;
        return render.call(this);
    });
    const textContent = "* { animation: none !important; transition: none !important; }";
    document.head.append(Object.assign(document.createElement("style"), { textContent }));
})"""
"""Keeps hold of what paints the slide, and stops animations: the jobs need the processor."""
ON_SCREEN = """([x, y]) => {
    const { left, top } = painter.el.getBoundingClientRect();
    const point = painter.viewer.gcsToDisplay({ x, y });
    return [Math.round(left + point.x), Math.round(top + point.y)];
}"""
ZOOM_IN = """shift => {
    const { viewer, sizeX, sizeY, levels } = painter;
    viewer.zoom(levels - 1).center({ x: sizeX / 2 + shift, y: sizeY / 2 });
}"""
LEGEND = """rows => rows.map(row => [
    ...[...row.cells].map(cell => cell.textContent),
    row.querySelector("span").style.backgroundColor.replaceAll(" ", ""),
])"""
PAINTED = """() => Object.fromEntries(
    Object.entries(window.painter?._annotations ?? {})
        .map(([id, { features }]) => [id, features.flatMap(feature => feature.data()).length])
        .filter(([id, shapes]) => shapes && id !== 'region-selection'))"""


@contextmanager
def running_browser() -> Iterator[Browser]:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        raise UnavailableError("Install Chromium.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@dataclass(frozen=True)
class Viewer:
    page: Page

    @property
    def dialog(self) -> Locator:
        return self.page.get_by_role("dialog", name="Run SVGPCR")

    @property
    def status(self) -> Locator:
        """The line under the progress bar."""
        return self.dialog.get_by_role("status")

    def zoom_in(self, shift_px: int) -> None:
        """Shows the slide at full resolution, `shift_px` to the right of its centre."""
        self.page.evaluate(ZOOM_IN, shift_px)
        self.settle()

    def settle(self) -> None:
        """Waits until all that was asked for is on screen."""
        self.page.evaluate("() => new Promise(idle => painter.viewer.onIdle(idle))")
        for _ in range(3):
            self.page.evaluate("() => new Promise(requestAnimationFrame)")

    def open_dialog(self) -> None:
        self.page.get_by_role("button", name="Run SVGPCR").click()
        self.dialog.get_by_text("Reading the folder").wait_for(state="hidden")

    def press(self, button: str) -> None:
        self.dialog.get_by_role("button", name=button, exact=True).click()

    def run(self) -> str:
        """Presses Run, and returns the new layer's id as soon as it is painted."""
        known = dict.fromkeys(self.page.evaluate("painter.parentView.annotations.pluck('_id')"), 0)
        self.press("Run")
        if "The map is on the slide" not in (outcome := self.outcome()):
            raise AssertionError(outcome)
        return self.wait_for_new_layer(known)

    def outcome(self) -> str:
        """What the dialog says once the job has ended."""
        return self.dialog.get_by_role("alert").inner_text()

    def drawn(self) -> dict[str, int]:
        """How many shapes the viewer has painted of each annotation, by its id."""
        return dict(self.page.evaluate(PAINTED))

    def wait_for_new_layer(self, known: dict[str, int]) -> str:
        """The id of the first annotation to be painted that is not among `known`."""
        new = f"known => Object.keys(({PAINTED})()).find(id => !(id in known))"
        return str(self.page.wait_for_function(new, arg=known, polling=50).json_value())

    def wait_for_layers(self, ids: Sequence[str]) -> None:
        painted = f"ids => ids.every(id => id in ({PAINTED})())"
        self.page.wait_for_function(painted, arg=ids, polling=50)

    def legend(self) -> list[list[str]]:
        """Each row's cells, and then its colour."""
        rows = self.dialog.get_by_label("Legend").locator("tr")
        rows.first.wait_for()
        return list(rows.evaluate_all(LEGEND))

    def text_behind(self, link: str) -> str:
        """Follows one of the dialog's links, which open a tab."""
        with self.page.context.expect_page() as opened:
            self.dialog.get_by_role("link", name=link).click()
        with opened.value as tab:
            tab.wait_for_load_state()
            return tab.locator("body").inner_text()

    def on_screen(self, x: float, y: float) -> tuple[int, int]:
        """Where a base pixel is in the window."""
        across, down = self.page.evaluate(ON_SCREEN, [x, y])
        return across, down

    def new_annotation(self, name: str) -> str:
        """Opens the Draw panel on a new annotation, and returns its id."""
        self.page.locator(".h-create-annotation").click()
        self.page.locator("#h-annotation-name").fill(name)
        with self.saving() as saved:
            self.page.locator(".modal .h-submit").click()
        self.page.locator(".modal-backdrop").wait_for(state="detached")
        return str(saved.value.json()["_id"])

    def listed(self, annotation_id: str) -> Locator:
        """An annotation's row under Annotations."""
        row = self.page.locator(f".h-annotation[data-id='{annotation_id}']").first
        while not row.count():
            self.page.locator(".h-group-collapsed .h-annotation-group-name").first.click()
            self.page.evaluate("() => new Promise(requestAnimationFrame)")
        return row

    def classes_on_offer(self) -> list[str]:
        self.page.locator(".h-style-group").wait_for()
        return self.page.locator(".h-style-group option").all_text_contents()

    def draw_rectangle(self, group: str, bounds: Sequence[float]) -> None:
        """With the mouse, from left and top to right and bottom in base pixels."""
        page = self.page
        page.locator(".h-style-group").select_option(group)
        if not page.locator(".h-draw.active[data-type=rectangle]").count():
            page.locator(".h-draw[data-type=rectangle]").click()
        page.mouse.move(*self.on_screen(*bounds[:2]))
        page.mouse.down()
        page.mouse.move(*self.on_screen(*bounds[2:]), steps=3)
        with self.saving():
            page.mouse.up()

    def saving(self) -> AbstractContextManager[Any]:
        """Waits, as the block ends, until the server has stored an annotation."""
        route = re.compile(r"/annotation(/\w+)?/?(\?.*)?$")
        return self.page.expect_response(
            lambda reply: reply.request.method != "GET" and bool(route.search(reply.url))
        )

    def log_in(self, login: str) -> None:
        page = self.page
        if not page.locator("#g-login").is_visible():
            page.locator("a.g-login").click()
        page.locator("#g-login:focus").fill(login)  # The form takes the focus as it opens.
        page.locator("#g-password").fill(PASSWORD)
        page.locator("#g-login-button").click()
        page.locator(".h-user-dropdown-link").wait_for()
        page.locator(".modal-backdrop").wait_for(state="detached")

    def go_to(self, address: str) -> None:
        self.page.goto(address)
        self.page.locator(".h-annotation-selector .s-panel-title").wait_for()

    def reload(self) -> None:
        self.page.reload()
        self.page.locator(".h-annotation-selector .s-panel-title").wait_for()

    def second_tab(self) -> "Viewer":
        tab = Viewer(self.page.context.new_page())
        tab.go_to(self.page.url)
        return tab


@contextmanager
def open_slide(browser: Browser, server: Server, login: str, slide_id: str) -> Iterator[Viewer]:
    """Logs in, in a window of its own, and opens a slide. A script's error fails the block."""
    with browser.new_context(viewport={"width": 1280, "height": 760}) as window:
        viewer, errors = Viewer(window.new_page()), []
        window.set_default_timeout(PATIENCE_MS)
        window.add_init_script(ON_LOAD)
        window.on("weberror", lambda event: errors.append(event.error.stack))
        viewer.page.goto(server.viewer_url)
        viewer.log_in(login)
        viewer.go_to(f"{server.viewer_url}#?image={slide_id}")
        yield viewer
        if errors:
            raise AssertionError(f"The page's scripts failed: {errors}")
