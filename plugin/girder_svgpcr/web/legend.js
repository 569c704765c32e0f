// The verdict, and each class's colour, area and share, of the map that is showing or else the latest.
(function (svgpcr) {
  "use strict";

  const LEGEND = `
    <section class="svgpcr-legend" aria-label="Legend" hidden>
      <strong data-part="name"></strong>
      <p data-part="judged"></p>
      <p data-part="empty">The map is empty.</p>
      <table class="table table-condensed"><tbody data-part="classes"></tbody></table>
    </section>`;

  const inMm2 = (area) => `${Number(area).toLocaleString("en", { maximumSignificantDigits: 3 })} mm²`;

  svgpcr.legend = function (viewer) {
    const root = svgpcr.element(LEGEND);
    const { name, judged, empty, classes } = svgpcr.partsOf(root);

    function addRow(label, color, ...figures) {
      const row = classes.insertRow();
      const swatch = svgpcr.element('<span class="svgpcr-swatch"></span>');
      swatch.style.backgroundColor = color ?? "";
      row.insertCell().append(swatch, label);
      for (const figure of figures) row.insertCell().textContent = figure;
    }

    function render() {
      const maps = viewer.maps.filter((map) => svgpcr.markOf(map).areas_mm2);
      const map = maps.findLast((one) => one.get("displayed")) ?? maps.at(-1);
      root.hidden = !map;
      if (!map) return;
      const { areas_mm2: areas, unclassified_mm2: unclassified, colors, verdict, reasons } = svgpcr.markOf(map);
      const total = Object.values(areas).reduce((sum, area) => sum + area, 0);
      name.textContent = map.get("annotation").name;
      const [isDoubtful, said] = [verdict === "doubtful", reasons?.join(" ") ?? ""];
      judged.textContent = isDoubtful ? `Doubtful. ${said}` : said;
      Object.assign(judged, { className: isDoubtful ? "alert alert-warning" : "text-muted", hidden: !said });
      empty.hidden = total > 0 || said.includes("empty");
      classes.replaceChildren();
      for (const [label, area] of total ? Object.entries(areas) : []) {
        addRow(label, colors?.[label], inMm2(area), `${Math.round((100 * area) / total)}%`);
      }
      if (unclassified) addRow("unclassified", null, inMm2(unclassified), "");
    }

    viewer.addEventListener("layers", render);
    render();
    return root;
  };
})((window.svgpcr ??= {}));
