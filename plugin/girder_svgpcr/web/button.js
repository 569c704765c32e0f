// The Run SVGPCR button and its dialog. Names from the server are only ever set as text.
(function () {
  "use strict";

  const POLL_MS = 300;
  const [RUNNING, SUCCESS, ERROR, CANCELED, CANCELING] = [2, 3, 4, 5, 824];
  const BUTTON = `
    <button type="button" class="btn btn-default navbar-btn svgpcr-open">
      <span class="icon-magic"></span> Run SVGPCR
    </button>`;
  // Not modal, so that the slide can be moved while the dialog is open.
  const DIALOG = `
    <dialog class="svgpcr-dialog" aria-label="Run SVGPCR">
      <h4>Run SVGPCR</h4>
      <p data-part="summary">Reading the folder…</p>
      <div class="svgpcr-people" hidden data-part="table">
        <table class="table table-condensed">
          <thead><tr><th>Who</th><th>Drew (on how many slides)</th></tr></thead>
          <tbody data-part="people"></tbody>
        </table>
      </div>
      <fieldset data-part="choices" disabled>
        <label class="radio-inline">
          <input type="radio" name="svgpcr-area" data-part="view" checked> Current view
        </label>
        <label class="radio-inline"><input type="radio" name="svgpcr-area"> Whole slide</label>
        <div class="checkbox">
          <label>
            <input type="checkbox" data-part="share"> Share the map with this folder's other users
          </label>
        </div>
      </fieldset>
      <div data-part="progress" hidden>
        <div class="progress"><div class="progress-bar" role="progressbar" data-part="bar"></div></div>
        <div data-part="stage" role="status"></div>
      </div>
      <div class="alert alert-warning" data-part="obstacle" hidden></div>
      <div data-part="notice" role="alert" hidden></div>
      <details data-part="warnings" hidden>
        <summary>Warnings from this run</summary>
        <ul data-part="warningList"></ul>
      </details>
      <footer>
        <a class="svgpcr-report" data-part="report" target="_blank" rel="noopener" hidden>Latest report</a>
        <button type="button" class="btn btn-default" data-part="close">Close</button>
        <button type="button" class="btn btn-danger" data-part="cancel" hidden>Cancel job</button>
        <button type="button" class="btn btn-primary" data-part="run" disabled>Run</button>
      </footer>
    </dialog>`;

  const element = (html) => document.createRange().createContextualFragment(html).firstElementChild;

  async function request(method, url, data) {
    try {
      return await girder.rest.restRequest({ method, url, data, error: null });
    } catch (reply) {
      const message = reply.responseJSON?.message ?? "The server did not answer. Try again.";
      throw Object.assign(new Error(message), { refused: reply.status >= 400 && reply.status < 500 });
    }
  }

  /** The part of the slide that is on screen, as [left, top, width, height] in base pixels. */
  function currentView({ viewer, imageWidth, imageHeight }) {
    const { width, height } = viewer.size();
    const corners = [[0, 0], [width, 0], [width, height], [0, height]]
      .map(([x, y]) => viewer.displayToGcs({ x, y }));
    const [[left, right], [top, bottom]] = [["x", imageWidth], ["y", imageHeight]].map(([axis, size]) => {
      const values = corners.map((corner) => corner[axis]);
      return [Math.min(...values), Math.max(...values)].map((end) => Math.round(Math.min(Math.max(end, 0), size)));
    });
    return [left, top, right - left, bottom - top];
  }

  /** A job's own messages of one kind. The rest of its log holds a token, and is not shown. */
  function said(job, prefix) {
    const lines = (job.log ?? []).join("").split("\n");
    return lines.filter((line) => line.startsWith(prefix)).map((line) => line.slice(prefix.length));
  }

  /** The dialog for the slide that is open in `imageView`. Closing it leaves a job running. */
  class Dialog {
    constructor(imageView) {
      this.imageView = imageView;
      this.url = `svgpcr/item/${imageView.model.id}`;
      this.root = document.body.appendChild(element(DIALOG));
      const parts = [...this.root.querySelectorAll("[data-part]")];
      this.parts = Object.fromEntries(parts.map((part) => [part.dataset.part, part]));
      this.parts.close.onclick = () => this.root.close();
      this.parts.run.onclick = () => this.attempt(() => this.run());
      this.parts.cancel.onclick = () => this.attempt(() => request("PUT", `job/${this.jobId}/cancel`));
      this.root.onkeydown = (event) => event.key === "Escape" && this.root.close();
    }

    async attempt(action) {
      try {
        await action();
      } catch (error) {
        this.notify("danger", error.message);
      }
    }

    notify(kind, text, warnings = []) {
      Object.assign(this.parts.notice, { className: `alert alert-${kind}`, textContent: text, hidden: !text });
      this.parts.warnings.hidden = !warnings.length;
      this.parts.warningList.replaceChildren(
        ...warnings.map((textContent) => Object.assign(document.createElement("li"), { textContent })),
      );
    }

    allowRun(allowed) {
      this.parts.run.disabled = this.parts.choices.disabled = !allowed;
    }

    open() {
      this.root.show();
      if (this.jobId) return;
      this.attempt(async () => {
        const state = await this.describe();
        if (state.jobId) await this.follow(state.jobId);
      });
    }

    async describe() {
      const state = await request("GET", this.url);
      const { summary, table, people, report, obstacle } = this.parts;
      const slides = `${state.slides} slide${state.slides === 1 ? "" : "s"}`;
      summary.textContent = state.people.length
        ? `Learns from the drawings in “${state.folder}” (${slides}), then maps this slide.`
        : `Nobody has drawn in “${state.folder}” yet, as far as you can see. Outline at least two kinds ` +
          "of tissue, each in a group of its own, unless the study has drawings elsewhere or a published model.";
      table.hidden = !state.people.length;
      people.replaceChildren();
      for (const { creator, annotator, groups } of state.people) {
        const row = people.insertRow();
        row.insertCell().textContent = annotator ? `${annotator} (added by ${creator})` : creator;
        row.insertCell().textContent = Object.entries(groups)
          .map(([group, count]) => `${group || "no group"} (${count})`)
          .join(", ");
      }
      report.hidden = !state.reportFileId;
      report.href = `${girder.rest.getApiRoot()}/file/${encodeURIComponent(state.reportFileId)}/download?contentDisposition=inline`;
      Object.assign(obstacle, { textContent: state.obstacle, hidden: !state.obstacle });
      this.allowRun(!state.obstacle && !this.jobId);
      return state;
    }

    async run() {
      const choices = { share: this.parts.share.checked };
      if (this.parts.view.checked) choices.region = JSON.stringify(currentView(this.imageView));
      this.notify();
      this.allowRun(false);
      const job = await request("POST", `${this.url}/run`, choices).finally(() => this.allowRun(true));
      await this.follow(job._id);
    }

    async follow(jobId) {
      if (this.jobId) return;
      this.showJob(jobId);
      const job = await this.finished().finally(() => this.showJob(null));
      if (!job) return;
      if (job.status === SUCCESS) {
        // The viewer would hear of the job's end too, but up to seconds later.
        this.imageView.annotationSelector._refreshAnnotations();
        const done = "The map is on the slide, and under Annotations. Research use only.";
        this.notify("success", done, said(job, "Warning: "));
      } else if (job.status === CANCELED) {
        this.notify("info", "Cancelled. Earlier maps are as they were.");
      } else {
        this.notify("danger", said(job, "Error: ")[0] ?? "The job failed. Its log is under My jobs, in your menu.");
      }
      await this.describe();
    }

    showJob(jobId) {
      this.jobId = jobId;
      this.parts.progress.hidden = this.parts.cancel.hidden = !jobId;
      this.allowRun(!jobId);
      this.showProgress({});
    }

    showProgress({ status, progress }) {
      const stages = { [RUNNING]: progress?.message || "Starting…", [CANCELING]: "Cancelling…" };
      this.parts.stage.textContent = stages[status] ?? "Waiting for a worker…";
      this.parts.bar.style.width = `${(100 * progress?.current) / progress?.total || 0}%`;
    }

    /** The job once it has ended, or nothing if another slide was opened first. */
    async finished() {
      while (this.root.isConnected) {
        const job = await request("GET", `job/${this.jobId}`).catch((error) => {
          if (error.refused) throw error;
        });
        if ([SUCCESS, ERROR, CANCELED].includes(job?.status)) return job;
        if (job) this.showProgress(job);
        await new Promise((resume) => setTimeout(resume, POLL_MS));
      }
    }
  }

  function addButton({ events, views }) {
    const button = element(BUTTON);
    let dialog;
    let header;
    button.disabled = true;
    button.onclick = () => (dialog ??= new Dialog(header.parentView.bodyView)).open();
    events.on("h:imageOpened", (slide) => {
      dialog?.root.remove();
      dialog = undefined;
      button.disabled = !slide || !girder.auth.getCurrentUser();
      button.title = button.disabled ? "Log in and open a slide first" : "Map this slide's tissue";
    });
    girder.utilities.PluginUtils.wrap(views.layout.HeaderView, "render", function (render) {
      header = render.call(this);
      const entry = document.createElement("li");
      entry.append(button);
      this.el.querySelector(".h-analyses-wrapper").before(entry);
      return this;
    });
  }

  // Every plugin's script has run by then, in whatever order they were listed.
  girder.events.once("g:appload.before", () => {
    if (girder.plugins.histomicsui) addButton(girder.plugins.histomicsui);
  });
})();
