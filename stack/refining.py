"""Live refinement in Chromium, with the mouse and the keys."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from playwright.sync_api import Locator

from stack.browser import Viewer

Point = Sequence[float]
"""In base pixels."""

COLOR_AT = """([x, y]) => {
    const canvas = document.querySelector(".svgpcr-live canvas");
    const point = painter.viewer.gcsToDisplay({ x, y });
    return [...canvas.getContext("2d").getImageData(point.x, point.y, 1, 1).data];
}"""
SWATCHES = """buttons => buttons.map(button => [
    button.childNodes[1].textContent,
    button.firstChild.style.backgroundColor.match(/\\d+/g).map(Number),
])"""
WATCH = """panel => {
    window.rested = new Promise(done => new MutationObserver((changes, watcher) => {
        if (panel.ariaBusy !== "false") return;
        watcher.disconnect();
        requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now())));
    }).observe(panel, { attributeFilter: ["aria-busy"] }));
    addEventListener("pointerup", event => (window.lifted = event.timeStamp), true);
    window.lifted = performance.now();
}"""
"""Notes when the mouse was last let go, and when the next map is on screen."""


@dataclass
class Refiner:
    viewer: Viewer
    seconds: float = 0.0
    """From letting go of the mouse to the repainted map, the last time."""

    @property
    def panel(self) -> Locator:
        return self.viewer.page.locator(".svgpcr-refine")

    @contextmanager
    def repainting(self) -> Iterator[None]:
        """Waits, as the block ends, for the map that answers what was done in it."""
        page = self.viewer.page
        self.panel.evaluate(WATCH)
        yield
        self.seconds = (
            page.wait_for_function("async () => await rested - lifted").json_value() / 1000
        )
        if (status := self.panel.locator("[role=status]").inner_text()) == "":
            raise AssertionError(self.viewer.outcome())
        if "Updating" in status:
            self.panel.and_(page.locator("[aria-busy=false]")).wait_for()

    def start(self) -> None:
        self.viewer.open_dialog()
        with self.repainting():
            self.viewer.press("Refine")

    def choose(self, name: str) -> None:
        self.panel.get_by_role("button", name=name, exact=True).click()

    def drag(self, start: Point, end: Point, steps: int = 3) -> None:
        """A stroke if she holds the brush, and a pan if she holds nothing."""
        mouse, ends = self.viewer.page.mouse, [self.viewer.on_screen(*one) for one in (start, end)]
        mouse.move(*ends[0])
        mouse.down()
        mouse.move(*ends[1], steps=steps)
        mouse.up()

    def stroke(self, start: Point, end: Point) -> None:
        with self.repainting():
            self.drag(start, end)

    def class_at(self, point: Point) -> str | None:
        """The class whose colour the live map shows there, without her strokes on top."""
        *color, opacity = self.viewer.page.evaluate(COLOR_AT, list(point))
        swatches = self.panel.locator(".svgpcr-palette button").evaluate_all(SWATCHES)
        alike = (
            name
            for name, rgb in swatches
            if max(abs(a - b) for a, b in zip(rgb, color, strict=True)) < 8
        )
        return next(alike, None) if opacity else None
