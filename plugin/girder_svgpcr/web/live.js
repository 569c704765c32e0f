// Asking the warm job for maps.
(function (svgpcr) {
  "use strict";

  const RETRY_MS = 2000;
  const AGAIN = "Your strokes are saved. Draw or move to start it again.";

  /**
   * One request is under way at a time, and only the latest of those that wait is sent.
   * `listener` has onAnswer(answer, wish), onWaiting(job), onRest() and onFailure(error). Each request
   * waits for `saved()`, since the job reads her strokes from the server.
   */
  svgpcr.LiveSession = class {
    constructor(url, listener, saved) {
      Object.assign(this, { url, listener, saved });
    }

    /** `request` has a `view` and a `wish`: map, doubt or done. */
    async ask(request) {
      if (request.wish !== "map" || (this.next?.wish ?? "map") === "map") this.next = request;
      if (this.isBusy) return;
      this.isBusy = true;
      while (this.next && !this.hasEnded) {
        const { next } = this;
        this.next = null;
        this.listener.onWaiting();
        try {
          await this.saved();
          const answer = await this.answerTo(next);
          if (answer?.problem) throw new Error(answer.problem);
          if (!this.hasEnded) await this.listener.onAnswer(answer, next.wish);
        } catch (error) {
          if (!this.hasEnded) this.listener.onFailure(error);
        }
      }
      this.isBusy = false;
      if (!this.hasEnded) this.listener.onRest();
    }

    async answerTo(request) {
      const { session, number } = await svgpcr.request("POST", this.url, request);
      this.id = session;
      if (this.hasEnded) return this.end();
      while (!this.hasEnded) {
        const news = await svgpcr.request("GET", `svgpcr/live/${session}`, { after: number - 1 }).catch((error) => {
          if (!error.isLost) throw error;
        });
        if (!news) await new Promise((resume) => setTimeout(resume, RETRY_MS));
        else if (news.answer) return news.answer;
        else if (!svgpcr.isUnderWay(news.job)) throw new Error(`${news.job?.reason || "The job has ended."} ${AGAIN}`);
        else if (!this.hasEnded) this.listener.onWaiting(news.job);
      }
      return null;
    }

    /** It reaches the server even as the page closes. `unused` is deleted if it has no strokes. */
    async end(unused) {
      this.hasEnded = true;
      if (!this.id || this.isHandedOver) return;
      const address = `${girder.rest.getApiRoot()}/svgpcr/live/${this.id}?${new URLSearchParams(unused && { unused })}`;
      const headers = { "Girder-Token": girder.auth.getCurrentToken() };
      // Otherwise the job ends once it has been idle.
      await fetch(address, { method: "DELETE", headers, keepalive: true }).catch(() => {});
    }
  };
})((window.svgpcr ??= {}));
