// The dialog: the choices for a run, the run itself, and a place for each of the other parts.
(function (svgpcr) {
  "use strict";

  const MAPPED = "The map is on the slide, and under Annotations. Research use only.";
  // Not modal, so that the slide can be moved while the dialog is open.
  const DIALOG = `
    <dialog class="svgpcr-dialog" aria-label="Run SVGPCR">
      <h4>Run SVGPCR</h4>
      <div class="svgpcr-running">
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
          <label class="radio-inline"><input type="radio" name="svgpcr-area" data-part="whole"> Whole slide</label>
          <div class="checkbox">
            <label>
              <input type="checkbox" data-part="share"> Share the map with this folder's other users
            </label>
          </div>
        </fieldset>
        <div class="alert alert-warning" data-part="obstacle" hidden></div>
      </div>
      <div data-part="notice" role="alert" hidden></div>
      <div class="svgpcr-running" data-part="results">
        <details data-part="warnings" hidden>
          <summary data-part="warningCount"></summary>
          <ul data-part="warningList"></ul>
        </details>
      </div>
      <footer data-part="footer">
        <button type="button" class="btn btn-default" data-part="close">Close</button>
        <button type="button" class="btn btn-danger" data-part="cancel" hidden>Cancel job</button>
        <button type="button" class="btn btn-default svgpcr-running" data-part="refine" hidden>Refine</button>
        <button type="button" class="btn btn-primary svgpcr-running" data-part="run" disabled>Run</button>
      </footer>
    </dialog>`;

  /** The kind of notice, and its text, for a run that has ended. */
  function outcomeOf({ state, hasResult, reason }) {
    if (state === "done") return ["success", MAPPED];
    if (state === "failed") return ["danger", hasResult ? `${reason} ${MAPPED}` : reason];
    if (hasResult) return ["info", `It was too late to cancel. ${MAPPED}`];
    return ["info", "Cancelled. Earlier maps are as they were."];
  }

  /** Closing it leaves a job running. `state` is what the server last said of the open slide. */
  svgpcr.Dialog = class {
    constructor(viewer) {
      this.viewer = viewer;
      this.root = svgpcr.element(DIALOG);
      const parts = (this.parts = svgpcr.partsOf(this.root));
      this.study = new svgpcr.Study();
      this.links = new svgpcr.Links(this);
      this.follower = new svgpcr.Follower(() => this.showControls());
      this.queue = new svgpcr.Queue(viewer, this.attempt, (isOpen) => {
        this.root.classList.toggle("svgpcr-reviewing", isOpen);
        this.notify();
        if (!isOpen && this.root.open) this.open();
      });
      this.refine = new svgpcr.Refine(this);
      parts.notice.before(this.refine.root);
      parts.choices.before(this.study.root);
      parts.choices.after(this.follower.root);
      parts.results.append(svgpcr.legend(viewer), this.links.root);
      parts.footer.before(this.queue.root);
      parts.close.onclick = () => this.root.close();
      parts.run.onclick = () => this.attempt(() => this.run());
      parts.refine.onclick = () => this.attempt(async () => this.refine.start(this.givenPixelSize()));
      parts.cancel.onclick = () => this.attempt(() => this.follower.cancel());
      this.root.onkeydown = (event) => {
        event.stopPropagation(); // The viewer has shortcuts for most keys.
        if (event.key === "Escape") this.root.close();
      };
      viewer.addEventListener("slide", () => {
        this.reset();
        if (this.root.open && !this.queue.isOpen) this.open();
      });
      // Logging out sends this too. What the dialog shows is not for the next person.
      girder.events.on("g:login", () => {
        this.refine.leave(true);
        this.root.close();
        this.queue.toggle(false);
        this.reset();
      });
      this.reset();
    }

    /** Runs an action, and shows its failure. */
    attempt = (action) => action().catch((error) => this.notify("danger", error.message));

    get url() {
      return `svgpcr/item/${this.viewer.slideId}`;
    }

    reset() {
      this.follower.stop();
      this.show(null);
      this.notify();
    }

    notify(kind, text, warnings = []) {
      const { notice, warningCount, warningList } = this.parts;
      Object.assign(notice, { className: `alert alert-${kind}`, textContent: text, hidden: !text });
      Object.assign(this.parts.warnings, { hidden: !warnings.length, open: kind === "danger" });
      warningCount.textContent = `Warnings from this run (${warnings.length})`;
      warningList.replaceChildren(
        ...warnings.map((textContent) => Object.assign(document.createElement("li"), { textContent })),
      );
    }

    open() {
      if (!this.root.isConnected) document.body.append(this.root); // A login redraws the page.
      if (!this.root.open) this.root.show();
      if (this.follower.job) return;
      this.notify();
      this.attempt(async () => {
        const job = (await this.describe())?.job;
        if (this.follower.job) return;
        if (svgpcr.isUnderWay(job)) await this.showRun(await this.follower.follow(`${this.url}/job`, job));
        else if (job?.state === "failed" && !job.hasResult) {
          this.notify("danger", `The last run failed. ${job.reason}`, job.warnings);
        }
      });
    }

    /** Shows what the server says of the slide, unless another was opened meanwhile. */
    async describe() {
      const { url } = this;
      const state = await svgpcr.request("GET", url);
      if (url !== this.url) return null;
      this.show(state);
      this.viewer.offerStyles(state.styles);
      return state;
    }

    show(state) {
      const { obstacle, scale, scaleHint, mpp } = this.parts;
      this.state = state;
      this.study.show(state);
      Object.assign(obstacle, { textContent: state?.obstacle, hidden: !state?.obstacle });
      scale.hidden = !state?.pixelSize;
      scaleHint.hidden = Boolean(state?.pixelSize?.given);
      mpp.value = state?.pixelSize?.given ?? "";
      this.showControls();
    }

    showControls() {
      const { cancel, run, refine, choices } = this.parts;
      const isBusy = Boolean(this.follower.job || this.isStarting);
      cancel.hidden = !this.follower.job;
      refine.hidden = !this.state?.canRefine;
      run.disabled = refine.disabled = choices.disabled = Boolean(isBusy || !this.state || this.state.obstacle);
      this.links.show(this.state, isBusy);
    }

    /** What she typed, if the slide's file has none. */
    givenPixelSize() {
      const { mpp } = this.parts;
      if (!this.state.pixelSize) return null;
      if (mpp.value.trim()) return mpp.value.trim();
      mpp.focus();
      throw new Error("Give this slide's pixel size first.");
    }

    async run() {
      const { share, view } = this.parts;
      const chosen = { share: share.checked, offset: -new Date().getTimezoneOffset() };
      if (view.checked) chosen.region = JSON.stringify(this.viewer.currentView());
      if (this.state.pixelSize) chosen.mpp = this.givenPixelSize();
      await this.showRun(await this.runJob("run", "job", chosen));
    }

    /**
     * Posts `data` to the slide's route `starting`, unless the route `standing` tells of a job that
     * is under way, as from another tab. Gives the job once it has ended, or nothing if another
     * slide was opened first.
     */
    async runJob(starting, standing, data) {
      const { url } = this;
      let job;
      this.notify();
      this.isStarting = true;
      this.showControls();
      try {
        job = await svgpcr.request("GET", `${url}/${standing}`);
        if (svgpcr.isUnderWay(job)) this.notify("info", "You had started this already. This is that job.");
        else job = { id: (await svgpcr.request("POST", `${url}/${starting}`, data))._id, state: "waiting" };
      } finally {
        this.isStarting = false;
        this.showControls();
      }
      return url === this.url ? this.follower.follow(`${url}/${standing}`, job) : null;
    }

    async showRun(job) {
      if (!job) return;
      if (job.hasResult) this.viewer.showNewMapAlone();
      this.notify(...outcomeOf(job), job.warnings);
      await this.describe();
      this.root.scrollTop = this.root.scrollHeight;
    }
  };
})((window.svgpcr ??= {}));
