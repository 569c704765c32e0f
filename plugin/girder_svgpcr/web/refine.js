// The dialog while she refines: the palette, its keys, and the way out.
(function (svgpcr) {
  "use strict";

  const REFINE = `
    <section class="svgpcr-refine" aria-label="Refine" hidden>
      <p class="text-muted">Pick a class, and draw where the map is wrong.</p>
      <fieldset data-part="controls">
        <div class="svgpcr-palette" role="group" aria-label="Classes" data-part="palette"></div>
        <form data-part="adding">
          <input class="form-control input-sm" aria-label="New class" placeholder="New class" maxlength="100"
            data-part="name">
          <button class="btn btn-default btn-sm">Add</button>
        </form>
        <div class="checkbox"><label><input type="checkbox" data-part="hide"> Hide the map</label> <kbd>H</kbd></div>
        <p role="status" data-part="status"></p>
        <div class="svgpcr-actions">
          <button type="button" class="btn btn-default" data-part="undo" title="Ctrl+Z">Undo</button>
          <button type="button" class="btn btn-default" data-part="doubt">Next doubtful spot</button>
          <button type="button" class="btn btn-primary" data-part="done">Done</button>
        </div>
      </fieldset>
    </section>`;
  const CLASS = `
    <button type="button" class="btn btn-default btn-sm"><span class="svgpcr-swatch"></span><kbd aria-hidden="true"></kbd></button>`;

  const same = (a, b) => a.toLowerCase() === b.toLowerCase();

  svgpcr.Refine = class {
    constructor(dialog) {
      Object.assign(this, { dialog, viewer: dialog.viewer, root: svgpcr.element(REFINE) });
      const parts = (this.parts = svgpcr.partsOf(this.root));
      parts.hide.onchange = () => this.easel.showMap(!parts.hide.checked);
      parts.undo.onclick = () => dialog.attempt(() => this.easel.undo());
      parts.doubt.onclick = () => this.ask("doubt");
      // With no map so far there is no model to store, and she need not wait for one.
      parts.done.onclick = () => (this.lastMap ? this.ask("done") : this.leave());
      parts.adding.onsubmit = (event) => {
        event.preventDefault();
        this.addClass(parts.name.value.trim());
        parts.name.value = "";
        parts.name.blur();
      };
      addEventListener("keydown", (event) => this.onKey(event), true);
      addEventListener("pagehide", () => this.leave(true));
      this.viewer.view.on("h:viewerWidgetCreated", () => this.leave(true));
      dialog.root.addEventListener("close", () => this.leave());
      this.otherTabs = Object.assign(new BroadcastChannel("svgpcr-refine"), { onmessage: () => this.handOver() });
    }

    get isOpen() {
      return !this.root.hidden;
    }

    toggle(isOpen) {
      this.root.hidden = !isOpen;
      this.dialog.root.classList.toggle("svgpcr-refining", isOpen);
    }

    /** `mpp` is the pixel size that she gave, if the slide has none. */
    async start(mpp) {
      const { dialog, parts } = this;
      const easel = (this.easel = new svgpcr.Easel(this.viewer, () => this.ask("map")));
      Object.assign(this, { mpp, classes: [], added: [], chosen: null, lastMap: null });
      this.session = new svgpcr.LiveSession(`${dialog.url}/live`, this, () => easel.saved());
      this.otherTabs.postMessage("started");
      dialog.notify();
      parts.hide.checked = false;
      parts.controls.disabled = true;
      this.onWaiting();
      this.toggle(true);
      try {
        await easel.setUp();
      } catch (error) {
        this.leave();
        throw error;
      }
      if (!this.isOpen || this.easel !== easel) return easel.takeDown();
      parts.controls.disabled = false;
      this.showClasses(dialog.state.styles);
      return this.ask("map");
    }

    async leave(isLeavingSlide) {
      if (!this.isOpen) return;
      const { unused } = this.easel;
      this.toggle(false);
      this.easel.takeDown(isLeavingSlide);
      await this.session.end(unused);
      if (!isLeavingSlide) this.viewer.refreshLayers();
    }

    /** She has one job, and two tabs on one annotation would save over each other's strokes. */
    handOver() {
      if (!this.isOpen) return;
      this.session.isHandedOver = true;
      this.leave();
      this.dialog.notify("info", "You went on refining in another tab.");
    }

    ask(wish) {
      const request = { wish, view: JSON.stringify(this.viewer.currentView()) };
      return this.session.ask(this.mpp ? { ...request, mpp: this.mpp } : request);
    }

    onWaiting(job) {
      this.root.setAttribute("aria-busy", true);
      const isStarting = job && job.stage !== "Ready";
      this.parts.status.textContent = isStarting ? svgpcr.stageOf(job) : "Updating…";
    }

    onRest() {
      this.root.setAttribute("aria-busy", false);
      const mapped = this.lastMap?.isPartial ? "Only the middle is mapped. Zoom in." : "The map is up to date.";
      this.parts.status.textContent = this.hasFailed ? "" : mapped;
    }

    onFailure(error) {
      this.hasFailed = true;
      this.dialog.notify("danger", error.message);
    }

    async onAnswer(answer, wish) {
      const { dialog, easel } = this;
      this.hasFailed = false;
      dialog.notify();
      if (wish === "done") {
        await this.leave();
        await dialog.describe();
        dialog.parts.whole.checked = true;
        const stored = answer.isStored ? "Your model is stored. " : "";
        return dialog.notify("success", `${stored}Press Run to map the whole slide.`);
      }
      await easel.paint(answer.picture, answer.bounds);
      this.lastMap = answer;
      this.showClasses(answer.classes);
      if (answer.spot) easel.centreOn(answer.spot);
      else if (wish === "doubt") dialog.notify("info", "Nothing near this view is in doubt.");
    }

    addClass(name) {
      if (!name) return;
      if (!this.classes.some((one) => same(one.name, name))) {
        this.added.push({ name, color: svgpcr.spareColor(this.classes.map((one) => one.color)) });
        this.showClasses(this.classes);
      }
      this.choose(name);
    }

    /** Those that she added stay last, so that their keys stay the same. */
    showClasses(known) {
      const classes = [...known.filter(({ name }) => !this.added.some((one) => same(one.name, name))), ...this.added];
      if (JSON.stringify(classes) === JSON.stringify(this.classes)) return;
      this.viewer.offerStyles((this.classes = classes));
      const buttons = classes.map(({ name, color }, index) => {
        const button = svgpcr.element(CLASS);
        const [swatch, key] = button.children;
        swatch.style.backgroundColor = color ?? "";
        swatch.after(name);
        Object.assign(key, { textContent: index + 1, hidden: index > 8 });
        return Object.assign(button, { onclick: () => this.choose(name) });
      });
      this.parts.palette.replaceChildren(...buttons);
      const kept = classes.find(({ name }) => same(name, this.chosen ?? "")) ?? classes[0];
      if (kept) this.choose(kept.name);
    }

    choose(name) {
      this.chosen = name;
      [...this.parts.palette.children].forEach((button, index) => {
        const isChosen = same(this.classes[index].name, name);
        button.classList.toggle("active", isChosen);
        button.setAttribute("aria-pressed", isChosen);
      });
      this.dialog.attempt(() => this.easel.chooseClass(name));
    }

    onKey(event) {
      const { parts } = this;
      if (!this.isOpen || event.altKey || event.target.matches?.("input:not([type=checkbox]), textarea, select")) return;
      const key = event.key.toLowerCase();
      const plain = key === "h" ? parts.hide : /^[1-9]$/.test(key) && parts.palette.children[key - 1];
      const control = event.ctrlKey || event.metaKey ? key === "z" && !event.shiftKey && parts.undo : plain;
      if (!control) return;
      event.preventDefault();
      event.stopImmediatePropagation(); // The viewer zooms on digits.
      control.click();
    }
  };
})((window.svgpcr ??= {}));
