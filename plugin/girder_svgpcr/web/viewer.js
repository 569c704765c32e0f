// All that we ask of HistomicsUI's image view.
(function (svgpcr) {
  "use strict";

  const FILL_OPACITY = "4d";
  const SPARE_COLORS = ["#d55e00", "#0072b2", "#009e73", "#f0e442", "#56b4e9", "#e69f00", "#cc79a7"];
  const ON_A_MAP =
    "This is a map from SVGPCR, and a map does not teach the next one. To make a correction count, " +
    "draw it in an annotation called “Corrections”, or put “Adopted” at the start of this map's name.";

  const isMap = (layer) => svgpcr.markOf(layer)?.kind === "tissue" && !svgpcr.markOf(layer).as;

  /** Any CSS colour as #rrggbb. The server refuses a drawing whose colour has another form. */
  function asHex(color, otherwise) {
    const pen = document.createElement("canvas").getContext("2d");
    pen.fillStyle = otherwise;
    pen.fillStyle = color;
    return pen.fillStyle.startsWith("#") ? pen.fillStyle : otherwise;
  }

  /** The one that is least like any that is `taken`. */
  svgpcr.spareColor = function (taken) {
    const rgb = (color) => asHex(color, "#000000").match(/\w\w/g).map((pair) => parseInt(pair, 16));
    const apart = (a, b) => Math.hypot(...rgb(a).map((part, index) => part - rgb(b)[index]));
    const room = (color) => Math.min(1e3, ...taken.map((other) => apart(color, other)));
    return SPARE_COLORS.reduce((best, color) => (room(color) > room(best) ? color : best));
  };

  /** Sends "slide" once a slide and its list of annotations are there, and "layers" as that changes. */
  svgpcr.Viewer = class extends EventTarget {
    constructor(view) {
      super();
      this.view = view;
      view.on("h:viewerWidgetCreated", (widget) => this.awaitSlide(widget));
      view.annotations.on("g:changed change:displayed remove", () => this.dispatchEvent(new Event("layers")));
      view.annotationSelector.on("h:editAnnotation", (layer) => layer && this.warnOfDrawingOn(layer));
    }

    get slideId() {
      return this.view.model.id;
    }

    /** The tissue maps on the slide, oldest first. */
    get maps() {
      return this.view.annotations.filter(isMap).sort((a, b) => a.get("created").localeCompare(b.get("created")));
    }

    async awaitSlide(widget) {
      const { view, slideId } = this;
      const listed = new Promise((done) => view.annotations.once("g:changed", () => done(this.keepEarlierMapsOff())));
      await Promise.all([listed, new Promise((done) => widget.once("g:imageRendered", done))]);
      if (slideId !== this.slideId) return;
      const regions = view.annotations.filter((layer) => svgpcr.markOf(layer)?.kind === "assignment");
      // One that was switched on before the viewer was ready has not been painted.
      for (const layer of view.annotations.where({ displayed: true })) view.toggleAnnotation(layer);
      this.show([...regions, ...this.ownMaps().slice(-1)].map((layer) => layer.id));
      this.dispatchEvent(new Event("slide"));
      if (!girder.auth.getCurrentUser()) return;
      // A slide opens well enough without them.
      this.offerStyles(await svgpcr.request("GET", `svgpcr/item/${slideId}/styles`).catch(() => []));
    }

    ownMaps() {
      return this.maps.filter((map) => map.get("creatorId") === girder.auth.getCurrentUser()?.id);
    }

    /** Each private map asks to be shown as the slide opens, and only the latest should be. */
    keepEarlierMapsOff() {
      for (const map of this.ownMaps().slice(0, -1)) delete map.get("annotation").display;
    }

    show(ids) {
      for (const id of ids) this.view.annotations.get(id)?.set("displayed", true);
    }

    hide(ids) {
      for (const id of ids) this.view.annotations.get(id)?.set("displayed", false);
    }

    /** Lists the annotations again, and repaints those that have changed. */
    refreshLayers() {
      const { annotations, annotationSelector } = this.view;
      delete annotationSelector._norefresh;
      annotationSelector._refreshAnnotations();
      return new Promise((done) => annotations.once("h:refreshed", done));
    }

    /** Those that stay would otherwise show through it. */
    async showNewMapAlone() {
      await this.refreshLayers(); // The viewer would hear of it too, but seconds later.
      this.hide(this.ownMaps().slice(0, -1).map((map) => map.id));
    }

    warnOfDrawingOn(layer) {
      if (!isMap(layer) || /^\s*adopted/i.test(layer.get("annotation").name) || this.warnedOf === layer.id) return;
      this.warnedOf = layer.id;
      girder.events.trigger("g:alert", { text: ON_A_MAP, type: "info", icon: "info", timeout: 15000 });
    }

    /** Adds those that her Draw panel lacks. It keeps its styles in her browser. */
    offerStyles(offered) {
      const { contextMenu, drawWidget } = this.view;
      contextMenu.refetchStyles();
      const there = new Set(contextMenu.styles.map((style) => String(style.id).toLowerCase()));
      offered.forEach(({ name, color }, index) => {
        if (there.has(name.toLowerCase())) return;
        const lineColor = asHex(color, SPARE_COLORS[index % SPARE_COLORS.length]);
        contextMenu.styles.create({ id: name, lineColor, fillColor: lineColor + FILL_OPACITY });
        drawWidget?._groups.add(contextMenu.styles.get(name).toJSON());
      });
    }

    /** The part of the slide that is on screen, as [left, top, width, height] in base pixels. */
    currentView() {
      const { viewer, imageWidth, imageHeight } = this.view;
      const { width, height } = viewer.size();
      const corners = [[0, 0], [width, 0], [width, height], [0, height]]
        .map(([x, y]) => viewer.displayToGcs({ x, y }));
      const [[left, right], [top, bottom]] = [["x", imageWidth], ["y", imageHeight]].map(([axis, size]) => {
        const values = corners.map((corner) => corner[axis]);
        return [Math.min(...values), Math.max(...values)].map((end) => Math.round(Math.min(Math.max(end, 0), size)));
      });
      return [left, top, right - left, bottom - top];
    }

    /** Opens a slide, unless it is open. */
    async open(slideId) {
      if (slideId === this.slideId) return;
      const opened = new Promise((done) => this.addEventListener("slide", done, { once: true }));
      window.location.hash = `?image=${slideId}`;
      await opened;
    }

    lookAt([x, y], reach) {
      this.view.viewer.bounds({ left: x - reach, right: x + reach, top: y - reach, bottom: y + reach });
    }
  };
})((window.svgpcr ??= {}));
