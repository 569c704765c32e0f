"""HistomicsUI in Chromium, driven as a pathologist would drive it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from playwright.sync_api import Browser, Locator, Page, sync_playwright

from stack.girder import PASSWORD, Server
from stack.installs import UnavailableError

PATIENCE_MS = 240_000
FLAGS = (
    *("--use-angle=swiftshader", "--enable-unsafe-swiftshader"),  # WebGL without a GPU.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
STILL = "* { animation: none !important; transition: none !important; }"
"""Each frame is painted by the processor, which the jobs need."""
WATCH_VIEWER = """() => {
    const { geojs } = girder.plugins.large_image_annotation.views.ViewerWidget;
    girder.utilities.PluginUtils.wrap(geojs, 'render', function (render) {
        window.painter = this;
        return render.call(this);
    });
}"""
ZOOM_IN = """shift => {
    const { viewer, sizeX, sizeY, levels } = painter;
    viewer.zoom(levels - 1).center({ x: sizeX / 2 + shift, y: sizeY / 2 });
}"""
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

    def zoom_in(self, shift_px: int) -> None:
        """Shows the slide at full resolution, `shift_px` to the right of its centre."""
        self.page.evaluate(ZOOM_IN, shift_px)
        self.page.evaluate("() => new Promise(idle => painter.viewer.onIdle(idle))")

    def open_dialog(self) -> None:
        self.page.get_by_role("button", name="Run SVGPCR").click()
        self.dialog.get_by_text("Reading the folder").wait_for(state="hidden")

    def press(self, button: str) -> None:
        self.dialog.get_by_role("button", name=button, exact=True).click()

    def run(self) -> str:
        """Presses Run, and returns the new layer's id as soon as it is painted."""
        known = self.drawn()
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


@contextmanager
def open_slide(browser: Browser, server: Server, login: str, slide_id: str) -> Iterator[Viewer]:
    """Logs in, in a window of its own, and opens a slide. A script's error fails the block."""
    with browser.new_context(viewport={"width": 1280, "height": 760}) as window:
        page, errors = window.new_page(), []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.goto(f"{server.url}/histomics")
        page.add_style_tag(content=STILL)
        page.get_by_text("Log In").wait_for()
        page.evaluate("given => { girder.auth.login(...given); }", [login, PASSWORD])
        page.locator(".h-user-dropdown-link").wait_for()
        page.evaluate(WATCH_VIEWER)
        page.goto(f"{server.url}/histomics#?image={slide_id}")
        page.locator(".h-annotation-selector .s-panel-title").wait_for()
        yield Viewer(page)
        if errors:
            raise AssertionError(f"The page's scripts failed: {errors}")
