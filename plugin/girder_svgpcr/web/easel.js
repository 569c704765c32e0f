// All that live refinement asks of HistomicsUI: her annotation, its pen, and a picture on the slide.
(function (svgpcr) {
  "use strict";

  const NAME = "Corrections";
  const STILL_MS = 120;
  const UNSAVED = "Your last stroke is not saved yet. Keep this page open, and it will be tried again.";

  /** Calls `onChange` once she has lifted the pen and an annotation was saved or the view has moved. */
  svgpcr.Easel = class {
    constructor(viewer, onChange) {
      Object.assign(this, { viewer, view: viewer.view, map: viewer.view.viewer, onChange, history: [] });
      this.listening = new AbortController();
    }

    /** HistomicsUI makes new models whenever it lists the annotations. */
    get annotation() {
      return this.view.annotations.get(this.annotationId);
    }

    /** The id of the annotation, if it was made for this visit and holds nothing. */
    get unused() {
      return this.isNew && !this.annotation?.elements().length ? this.annotationId : undefined;
    }

    /** Opens the Draw panel on her corrections. */
    async setUp() {
      const { view, viewer } = this;
      const isHers = (one) =>
        one.get("creatorId") === girder.auth.getCurrentUser().id &&
        one.get("annotation").name.trim().toLowerCase().startsWith(NAME.toLowerCase()) &&
        !svgpcr.markOf(one);
      // A stroke saves the whole annotation, so a stale copy would erase what she drew in another tab.
      this.closeDrawPanel();
      await viewer.refreshLayers();
      this.annotationId = view.annotations.find(isHers)?.id;
      if ((this.isNew = !this.annotationId)) {
        const [url, document] = [`annotation?itemId=${viewer.slideId}`, JSON.stringify({ name: NAME, elements: [] })];
        this.annotationId = (await svgpcr.request("POST", url, document, { contentType: "application/json" }))._id;
        await viewer.refreshLayers();
      }
      // HistomicsUI reloads every annotation when a job's status changes, which drops a stroke under way.
      view.annotationSelector._refreshAnnotations = () => {};
      await this.edit();
      this.hidden = viewer.maps.filter((map) => map.get("displayed")).map((map) => map.id);
      viewer.hide(this.hidden);
      this.layer = this.map.createLayer("feature", { renderer: "canvas" });
      this.layer.zIndex(view.viewerWidget.featureLayer.zIndex()); // Under the annotations.
      this.layer.node().addClass("svgpcr-live");
      this.picture = this.layer.createFeature("quad");
      this.listen();
    }

    async edit() {
      const { view } = this;
      if (view.drawWidget && view.activeAnnotation?.id === this.annotationId) return;
      if (!this.annotation) throw new Error(`${NAME} was deleted. Press Done, and then Refine again.`);
      const opened = new Promise((done) => view.annotationSelector.once("h:editAnnotation", done));
      view.annotationSelector._setActiveAnnotation(this.annotation);
      await opened;
    }

    closeDrawPanel() {
      const { activeAnnotation, annotationSelector, drawWidget } = this.view;
      drawWidget?.cancelDrawMode();
      if (drawWidget && activeAnnotation) annotationSelector.editAnnotation(activeAnnotation); // It toggles.
    }

    listen() {
      const options = { capture: true, signal: this.listening.signal };
      const settle = (ms) => {
        clearTimeout(this.timer);
        this.timer = setTimeout(() => {
          if (!this.isChanged || this.isPenDown || this.annotation?._saving) return;
          this.isChanged = false;
          this.onChange();
        }, ms);
      };
      const changed = (ms) => {
        this.isChanged = true;
        settle(ms);
      };
      this.onPan = () => changed(STILL_MS);
      this.map.geoOn(geo.event.pan, this.onPan);
      $(document).on("ajaxComplete.svgpcr", (event, reply, { type, url }) => {
        if (type !== "GET" && /\/annotation(\/[0-9a-f]{24})?\/?(\?|$)/.test(url)) changed(0);
      });
      addEventListener("pointerdown", () => ((this.isPenDown = true), this.remember()), options);
      addEventListener("keydown", () => this.remember(), options);
      for (const lift of ["pointerup", "pointercancel"]) {
        addEventListener(lift, () => ((this.isPenDown = false), settle(0)), options);
      }
    }

    /** `isLeavingSlide` spares a viewer that is already gone. */
    takeDown(isLeavingSlide) {
      this.listening.abort();
      clearTimeout(this.timer);
      $(document).off(".svgpcr");
      delete this.view.annotationSelector._refreshAnnotations;
      if (isLeavingSlide || !this.layer) return;
      this.map.geoOff(geo.event.pan, this.onPan);
      this.map.deleteLayer(this.layer);
      this.closeDrawPanel();
      this.viewer.show(this.hidden);
    }

    /** The old picture stays until the new one can be drawn. */
    async paint(png, [left, top, right, bottom]) {
      const image = Object.assign(new Image(), { src: `data:image/png;base64,${png}` });
      await image.decode();
      if (this.listening.signal.aborted) return;
      this.picture.data([{ ul: { x: left, y: top }, lr: { x: right, y: bottom }, image }]).draw();
    }

    showMap(isShown) {
      this.layer.visible(isShown).draw();
    }

    /** The brush comes with the first class, as a stroke without one would count for nothing. */
    async chooseClass(name) {
      await this.edit();
      const { drawWidget } = this.view;
      const style = drawWidget._groups.find((one) => String(one.id).toLowerCase() === name.toLowerCase());
      drawWidget.setStyleGroupById(style?.id);
      if (!this.hasClass && !drawWidget.drawingType()) drawWidget.drawElement(undefined, "brush");
      this.hasClass = true;
    }

    strokes() {
      return JSON.stringify(this.annotation?.elements().toJSON() ?? []);
    }

    /** A stroke of the brush joins the shapes that it touches, so undoing needs all as they were. */
    remember() {
      const now = this.strokes();
      if (this.history.at(-1) !== now) this.history.push(now);
    }

    /** Before the first change of this visit, it takes the shapes away from the last. */
    async undo() {
      await this.edit();
      if (this.history.at(-1) === this.strokes()) this.history.pop();
      const earlier = this.history.length ? JSON.parse(this.history.pop()) : JSON.parse(this.strokes()).slice(0, -1);
      this.annotation.elements().set(earlier);
    }

    /** Resolves once the server has all her strokes. Fails while HistomicsUI waits to try a save again. */
    async saved() {
      while (this.annotation?._saving) await new Promise((resume) => setTimeout(resume, STILL_MS));
      if (this.annotation?._saveAgain > 0) throw new Error(UNSAVED);
    }

    centreOn([x, y]) {
      this.map.center({ x, y });
      const { left, top } = this.map.node()[0].getBoundingClientRect();
      const there = this.map.gcsToDisplay({ x, y });
      const ring = svgpcr.element('<div class="svgpcr-spot"></div>');
      Object.assign(ring.style, { left: `${left + there.x}px`, top: `${top + there.y}px` });
      document.body.append(ring);
      const gone = new AbortController();
      for (const kind of ["pointerdown", "wheel", "keydown"]) {
        addEventListener(kind, () => (ring.remove(), gone.abort()), { capture: true, signal: gone.signal });
      }
    }
  };
})((window.svgpcr ??= {}));
