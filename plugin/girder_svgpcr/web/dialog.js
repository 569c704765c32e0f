// The dialog: what a run would use, the run itself, and its results.
(function (svgpcr) {
  "use strict";

  const POLL_MS = 300;
  const RETRY_MS = 2000;
  const PATIENCE_MS = 20000;
  const LONG_WAIT_S = 20;
  const LONG_SILENCE_S = 45;
  const MAPPED = "The map is on the slide, and under Annotations. Research use only.";
  // Not modal, so that the slide can be moved while the dialog is open.
  const DIALOG = `
    <dialog class="svgpcr-dialog" aria-label="Run SVGPCR">
      <h4>Run SVGPCR</h4>
      <div class="svgpcr-running">
        <p data-part="summary"></p>
        <div class="svgpcr-people" hidden data-part="table">
          <table class="table table-condensed">
            <thead><tr><th>Who</th><th>Drew (on how many slides)</th></tr></thead>
            <tbody data-part="people"></tbody>
          </table>
        </div>
        <fieldset data-part="choices" disabled>
          <div class="svgpcr-scale" data-part="scale" hidden>
            <label>Pixel size (µm) <input inputmode="decimal" data-part="mpp"></label>
            <p class="text-muted" data-part="scaleHint">
              This slide's file does not say. It is about 0.25 at 40x and 0.5 at 20x, and is kept for everyone.
            </p>
          </div>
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
      </div>
      <div data-part="notice" role="alert" hidden></div>
      <div class="svgpcr-running" data-part="results">
        <details data-part="warnings" open hidden>
          <summary>Warnings from this run</summary>
          <ul data-part="warningList"></ul>
        </details>
        <nav class="svgpcr-links" data-part="links">
          <a data-part="report" target="_blank" rel="noopener" hidden>Latest report</a>
          <a data-part="evaluation" target="_blank" rel="noopener" hidden>Latest evaluation</a>
          <button type="button" class="btn btn-link" data-part="review" hidden></button>
        </nav>
      </div>
      <footer data-part="footer">
        <button type="button" class="btn btn-default" data-part="close">Close</button>
        <button type="button" class="btn btn-danger" data-part="cancel" hidden>Cancel job</button>
        <button type="button" class="btn btn-primary svgpcr-running" data-part="run" disabled>Run</button>
      </footer>
    </dialog>`;

  const isUnderWay = (job) => ["waiting", "running"].includes(job?.state);

  function summaryOf({ folder, slides, people, model }) {
    if (model) return `Maps this slide with the study's published model, “${model}”. Nothing is learnt.`;
    if (people.length) {
      return `Learns from the drawings in “${folder}” (${slides} slide${slides === 1 ? "" : "s"}), then maps this slide.`;
    }
    return (
      `Nobody has drawn in “${folder}” yet, as far as you can see. ` +
      "Outline at least two kinds of tissue, each in a group of its own."
    );
  }

  function stageOf({ state, stage, isCancelling, silentSeconds }) {
    if (isCancelling) return "Cancelling…";
    if (state === "waiting") {
      const why = silentSeconds > LONG_WAIT_S ? " Other jobs are ahead of yours, or no worker is running." : "";
      return `Waiting for a worker…${why}`;
    }
    if (stage && silentSeconds > LONG_SILENCE_S) return `${stage}. The worker has been silent for ${silentSeconds} s.`;
    return stage || "Starting…";
  }

  /** The kind of notice, and its text, for a job that has ended. */
  function outcomeOf({ state, isMapped, reason }) {
    if (state === "done") return ["success", MAPPED];
    if (state === "failed") return ["danger", isMapped ? `${reason} ${MAPPED}` : reason];
    if (isMapped) return ["info", `It was too late to cancel. ${MAPPED}`];
    return ["info", "Cancelled. Earlier maps are as they were."];
  }

  /** Closing it leaves a job running. */
  svgpcr.Dialog = class {
    constructor(viewer) {
      this.viewer = viewer;
      this.root = svgpcr.element(DIALOG);
      const parts = (this.parts = svgpcr.partsOf(this.root));
      const attempt = (action) => action().catch((error) => this.notify("danger", error.message));
      this.attempt = attempt;
      this.queue = new svgpcr.Queue(viewer, attempt, (isOpen) => {
        this.root.classList.toggle("svgpcr-reviewing", isOpen);
        this.notify();
        if (!isOpen) this.open();
      });
      parts.links.before(svgpcr.legend(viewer));
      parts.footer.before(this.queue.root);
      parts.close.onclick = () => this.root.close();
      parts.run.onclick = () => attempt(() => this.run());
      parts.cancel.onclick = () => attempt(() => svgpcr.request("PUT", `job/${this.following.id}/cancel`));
      parts.review.onclick = () => attempt(() => this.queue.start(this.state.queue));
      this.root.onkeydown = (event) => {
        event.stopPropagation(); // The viewer has shortcuts for most keys.
        if (event.key === "Escape") this.root.close();
      };
      viewer.addEventListener("slide", () => {
        this.reset();
        if (this.root.open && !this.queue.isOpen) this.open();
      });
      this.reset();
    }

    get url() {
      return `svgpcr/item/${this.viewer.slideId}`;
    }

    reset() {
      this.state = null;
      this.parts.summary.textContent = "Reading the folder…";
      this.parts.table.hidden = this.parts.scale.hidden = true;
      this.showJob(null);
      this.notify();
    }

    notify(kind, text, warnings = []) {
      Object.assign(this.parts.notice, { className: `alert alert-${kind}`, textContent: text, hidden: !text });
      this.parts.warnings.hidden = !warnings.length;
      this.parts.warningList.replaceChildren(
        ...warnings.map((textContent) => Object.assign(document.createElement("li"), { textContent })),
      );
    }

    open() {
      if (!this.root.isConnected) document.body.append(this.root); // A login redraws the page.
      if (!this.root.open) this.root.show();
      if (this.following) return;
      this.attempt(async () => {
        const job = (await this.describe())?.job;
        if (isUnderWay(job)) await this.follow(job);
        else if (job?.state === "failed" && !job.isMapped) {
          this.notify("danger", `The last run failed. ${job.reason}`, job.warnings);
        }
      });
    }

    /** Shows what the server says of the slide, unless another was opened meanwhile. */
    async describe() {
      const { url } = this;
      const state = await svgpcr.request("GET", url);
      if (url !== this.url) return null;
      const { summary, table, people, report, evaluation, review, obstacle, scale, scaleHint, mpp } = this.parts;
      this.state = state;
      summary.textContent = summaryOf(state);
      table.hidden = !state.people.length || Boolean(state.model);
      people.replaceChildren();
      for (const { creator, annotator, groups } of state.people) {
        const row = people.insertRow();
        row.insertCell().textContent = annotator ? `${annotator} (added by ${creator})` : creator;
        row.insertCell().textContent = Object.entries(groups)
          .map(([group, count]) => `${group || "no group"} (${count})`)
          .join(", ");
      }
      for (const [link, fileId] of [[report, state.reportFileId], [evaluation, state.evaluationFileId]]) {
        link.hidden = !fileId;
        link.href = `${girder.rest.getApiRoot()}/file/${encodeURIComponent(fileId)}/download?contentDisposition=inline`;
      }
      Object.assign(review, { textContent: `Review queue (${state.queue.length})`, hidden: !state.queue.length });
      Object.assign(obstacle, { textContent: state.obstacle, hidden: !state.obstacle });
      scale.hidden = !state.pixelSize;
      scaleHint.hidden = Boolean(state.pixelSize?.given);
      mpp.value = state.pixelSize?.given ?? "";
      this.viewer.offerStyles(state.styles);
      this.showJob(this.following);
      return state;
    }

    async run() {
      const { share, view, mpp, run, choices } = this.parts;
      const { url } = this;
      const chosen = { share: share.checked, offset: -new Date().getTimezoneOffset() };
      if (view.checked) chosen.region = JSON.stringify(this.viewer.currentView());
      if (mpp.value.trim()) chosen.mpp = mpp.value;
      this.notify();
      run.disabled = choices.disabled = true;
      let job;
      try {
        job = await svgpcr.request("GET", `${url}/job`);
        if (isUnderWay(job)) this.notify("info", "A run on this slide is under way already. This is that run.");
        else job = { id: (await svgpcr.request("POST", `${url}/run`, chosen))._id, state: "waiting" };
      } finally {
        this.showJob(this.following);
      }
      if (url === this.url) await this.follow(job);
    }

    async follow(first) {
      if (this.following) return;
      this.showJob(first);
      let job;
      try {
        job = await this.ended(first);
      } finally {
        if (this.following === first) this.showJob(null);
      }
      if (!job) return;
      this.viewer.refreshLayers(); // The viewer would hear of the job's end too, but seconds later.
      this.notify(...outcomeOf(job), job.warnings);
      await this.describe();
      this.parts.footer.scrollIntoView({ block: "nearest" });
    }

    /** The job once it has ended, or nothing if another slide was opened first. */
    async ended(first) {
      const url = `${this.url}/job`;
      for (let wasLost = false; this.following === first; ) {
        try {
          const job = await svgpcr.request("GET", url, {}, { timeout: PATIENCE_MS });
          if (this.following !== first) break;
          if (!isUnderWay(job)) return job;
          if (wasLost) this.notify();
          wasLost = false;
          this.showProgress(job);
        } catch (error) {
          if (!error.isLost) throw error;
          wasLost = true;
          this.notify("warning", "The connection to the server is lost. Trying again…");
        }
        await new Promise((resume) => setTimeout(resume, wasLost ? RETRY_MS : POLL_MS));
      }
      return null;
    }

    showJob(job) {
      const { progress, cancel, run, choices } = this.parts;
      if (job && job !== this.following) this.showProgress(job);
      this.following = job;
      progress.hidden = cancel.hidden = !job;
      run.disabled = choices.disabled = Boolean(job || !this.state || this.state.obstacle);
    }

    showProgress(job) {
      this.parts.stage.textContent = stageOf(job);
      this.parts.bar.style.width = `${100 * (job.done ?? 0)}%`;
    }
  };
})((window.svgpcr ??= {}));
