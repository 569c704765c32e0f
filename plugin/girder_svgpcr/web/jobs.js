// Following a job to its end, through lost connections.
(function (svgpcr) {
  "use strict";

  const POLL_MS = 300;
  const RETRY_MS = 2000;
  const PATIENCE_MS = 20000;
  const LONG_WAIT_S = 20;
  const LONG_SILENCE_S = 45;
  const PROGRESS = `
    <div hidden>
      <div class="progress"><div class="progress-bar" role="progressbar" data-part="bar"></div></div>
      <div data-part="stage" role="status"></div>
    </div>`;

  svgpcr.isUnderWay = (job) => ["waiting", "running"].includes(job?.state);

  svgpcr.stageOf = function ({ state, stage, isCancelling, silentSeconds }) {
    if (isCancelling) return "Cancelling…";
    if (state === "waiting") {
      const why = silentSeconds > LONG_WAIT_S ? " Other jobs are ahead of yours, or no worker is running." : "";
      return `Waiting for a worker…${why}`;
    }
    if (silentSeconds <= LONG_SILENCE_S) return stage || "Starting…";
    const silence = `The worker has been silent for ${silentSeconds} s.`;
    return stage ? `${stage}. ${silence}` : `Starting… ${silence} It may be fetching SVGPCR, or may have stopped.`;
  };

  /** A progress bar that follows one job at a time. `onChange` hears it start and stop. */
  svgpcr.Follower = class {
    constructor(onChange) {
      Object.assign(this, { onChange, job: null, root: svgpcr.element(PROGRESS) });
      this.parts = svgpcr.partsOf(this.root);
    }

    /** Asks `url` how the job stands. Gives the job once it has ended, or nothing after `stop`. */
    async follow(url, first) {
      this.setJob(first);
      this.show(first);
      try {
        while (this.job === first) {
          const job = await svgpcr.request("GET", url, {}, { timeout: PATIENCE_MS }).catch((error) => {
            if (!error.isLost) throw error;
          });
          if (this.job !== first) break;
          if (job === undefined) this.parts.stage.textContent = "The connection to the server is lost. Trying again…";
          else if (svgpcr.isUnderWay(job)) this.show(job);
          else return job;
          await new Promise((resume) => setTimeout(resume, job ? POLL_MS : RETRY_MS));
        }
        return null;
      } finally {
        if (this.job === first) this.stop();
      }
    }

    /** The job itself goes on. */
    stop() {
      this.setJob(null);
    }

    cancel() {
      return svgpcr.request("PUT", `job/${this.job.id}/cancel`);
    }

    setJob(job) {
      this.job = job;
      this.root.hidden = !job;
      this.onChange();
    }

    show(job) {
      this.parts.stage.textContent = svgpcr.stageOf(job);
      this.parts.bar.style.width = `${100 * (job.done ?? 0)}%`;
    }
  };
})((window.svgpcr ??= {}));
