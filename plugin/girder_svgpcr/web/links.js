// The study's results, each one click away.
(function (svgpcr) {
  "use strict";

  const LINKS = `
    <nav class="svgpcr-links">
      <a data-part="report" target="_blank" rel="noopener" hidden>Latest report</a>
      <a data-part="evaluation" target="_blank" rel="noopener" hidden>Latest evaluation</a>
      <button type="button" class="btn btn-link" data-part="review" hidden></button>
      <button type="button" class="btn btn-link" data-part="table" hidden>Table of all maps</button>
      <a data-part="sheet" target="_blank" rel="noopener" hidden>Contact sheet</a>
    </nav>`;

  const addressOf = (fileId) => `${girder.rest.getApiRoot()}/file/${encodeURIComponent(fileId)}/download`;

  function linkTo(link, fileId) {
    link.hidden = !fileId;
    link.href = `${addressOf(fileId)}?contentDisposition=inline`;
  }

  svgpcr.Links = class {
    constructor(dialog) {
      Object.assign(this, { dialog, root: svgpcr.element(LINKS) });
      this.parts = svgpcr.partsOf(this.root);
      this.parts.review.onclick = () => dialog.attempt(() => dialog.queue.start(dialog.state.queue));
      this.parts.table.onclick = () => dialog.attempt(() => this.downloadTable());
    }

    show(state, isBusy) {
      const { report, evaluation, review, table, sheet } = this.parts;
      linkTo(report, state?.reportFileId);
      linkTo(evaluation, state?.evaluationFileId);
      if (!state) sheet.hidden = true;
      Object.assign(review, { textContent: `Review queue (${state?.queue.length})`, hidden: !state?.queue.length });
      Object.assign(table, { hidden: !state?.hasMaps, disabled: isBusy });
    }

    /** The table is made anew each time, since any map may have changed. */
    async downloadTable() {
      const { dialog } = this;
      const job = await dialog.runJob("table", "table");
      if (!job) return;
      if (!job.hasResult) return dialog.notify(job.reason ? "danger" : "info", job.reason || "Cancelled.");
      linkTo(this.parts.sheet, job.sheetFileId);
      dialog.notify("success", "The table is among your downloads.", job.warnings);
      Object.assign(document.createElement("a"), { href: addressOf(job.tableFileId), download: "" }).click();
    }
  };
})((window.svgpcr ??= {}));
