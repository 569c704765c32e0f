// What a run would use: the published model, or who has drawn what.
(function (svgpcr) {
  "use strict";

  const STUDY = `
    <div>
      <p data-part="summary"></p>
      <div class="svgpcr-people" hidden data-part="table">
        <table class="table table-condensed">
          <thead><tr><th data-part="who"></th><th>Drew (on how many slides)</th></tr></thead>
          <tbody data-part="people"></tbody>
        </table>
      </div>
    </div>`;

  function summaryOf({ folder, slides, people, model }) {
    if (model) return `Maps this slide with the study's published model, “${model}”, and any corrections of yours.`;
    if (people.length) {
      return `Learns from the drawings in “${folder}” (${slides} slide${slides === 1 ? "" : "s"}), then maps this slide.`;
    }
    return (
      `Nobody has drawn in “${folder}” yet, as far as you can see. ` +
      "Outline at least two kinds of tissue, each in a group of its own."
    );
  }

  svgpcr.Study = class {
    root = svgpcr.element(STUDY);

    /** `state` is what the server says of the slide, or null until it has. */
    show(state) {
      const { summary, table, who, people } = svgpcr.partsOf(this.root);
      summary.textContent = state ? summaryOf(state) : "Reading the folder…";
      table.hidden = !state?.people.length || Boolean(state.model);
      who.textContent = `Who (${state?.people.length})`;
      people.replaceChildren();
      for (const { creator, annotator, groups } of state?.people ?? []) {
        const row = people.insertRow();
        row.insertCell().textContent = annotator ? `${annotator} (added by ${creator})` : creator;
        row.insertCell().textContent = Object.entries(groups)
          .map(([group, count]) => `${group || "no group"} (${count})`)
          .join(", ");
      }
    }
  };
})((window.svgpcr ??= {}));
