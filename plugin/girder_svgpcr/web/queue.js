// Steps through the review queue, from slide to slide.
(function (svgpcr) {
  "use strict";

  const REACH = 2.5; // Around an entry, in its own widths.
  const QUEUE = `
    <section class="svgpcr-queue" aria-label="Review queue" hidden>
      <strong data-part="place"></strong>
      <p data-part="text"></p>
      <fieldset data-part="buttons">
        <button type="button" class="btn btn-default" data-part="previous">Previous</button>
        <button type="button" class="btn btn-default" data-part="next">Next</button>
        <button type="button" class="btn btn-default" data-part="dismiss">Dismiss</button>
        <button type="button" class="btn btn-link" data-part="leave">Back to the map</button>
      </fieldset>
    </section>`;

  svgpcr.Queue = class {
    /** `attempt` runs an action and shows its failure. `onToggle` hears the queue open and close. */
    constructor(viewer, attempt, onToggle) {
      Object.assign(this, { viewer, onToggle, root: svgpcr.element(QUEUE), shown: [] });
      this.parts = svgpcr.partsOf(this.root);
      const busy = (action) => async () => {
        this.parts.buttons.disabled = true;
        await attempt(action);
        this.parts.buttons.disabled = false;
      };
      this.parts.previous.onclick = busy(() => this.goTo(this.index - 1));
      this.parts.next.onclick = busy(() => this.goTo(this.index + 1));
      this.parts.dismiss.onclick = busy(() => this.dismiss());
      this.parts.leave.onclick = () => this.toggle(false);
    }

    get isOpen() {
      return !this.root.hidden;
    }

    toggle(isOpen) {
      this.root.hidden = !isOpen;
      this.onToggle(isOpen);
    }

    async start(entries) {
      this.entries = entries;
      this.toggle(true);
      await this.goTo(0);
    }

    async goTo(index) {
      const { parts, entries, viewer } = this;
      const entry = entries[(this.index = index)];
      await viewer.open(entry.itemId);
      const wanted = [entry.layerId, ...entry.drawings];
      viewer.hide([...this.shown, ...viewer.maps.map((map) => map.id)].filter((id) => !wanted.includes(id)));
      viewer.show((this.shown = wanted));
      viewer.lookAt(entry.center, REACH * Math.max(entry.width, entry.height));
      parts.place.textContent = `${index + 1} of ${entries.length}, on ${entry.slide}`;
      parts.text.textContent = entry.text;
      parts.previous.disabled = index === 0;
      parts.next.disabled = index === entries.length - 1;
    }

    /** Deletes the entry's rectangle, which a later queue remembers. */
    async dismiss() {
      const { layerId, id } = this.entries[this.index];
      const patch = JSON.stringify([{ op: "remove", path: `elements/id:${id}` }]);
      await svgpcr.request("PATCH", `annotation/${layerId}`, patch, { contentType: "application/json" });
      await this.viewer.refreshLayers();
      this.entries.splice(this.index, 1);
      if (this.entries.length) await this.goTo(Math.min(this.index, this.entries.length - 1));
      else this.toggle(false);
    }
  };
})((window.svgpcr ??= {}));
