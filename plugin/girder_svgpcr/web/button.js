// Adds the Run SVGPCR button to HistomicsUI's header.
// The scripts of this folder share `svgpcr`, and may load in any order. They set whatever comes
// from the server only as text.
(function (svgpcr) {
  "use strict";

  const BUTTON = `
    <li><button type="button" class="btn btn-default navbar-btn svgpcr-open">
      <span class="icon-magic"></span> Run SVGPCR
    </button></li>`;

  /** The app draws its header and its body when it likes, and again at each login. */
  function attach(app) {
    if (svgpcr.isAttached) return;
    svgpcr.isAttached = true;
    const entry = svgpcr.element(BUTTON);
    const button = entry.firstElementChild;
    let viewer;
    let dialog;
    button.onclick = () => (dialog ??= new svgpcr.Dialog(viewer)).open();

    function keepUp() {
      if (!entry.isConnected) document.querySelector(".h-analyses-wrapper")?.before(entry);
      if (!viewer && app.bodyView?.annotationSelector) viewer = new svgpcr.Viewer(app.bodyView);
      const disabled = !viewer?.slideId || !girder.auth.getCurrentUser();
      if (button.title && disabled === button.disabled) return;
      button.disabled = disabled;
      button.title = disabled ? "Log in and open a slide first" : "Map this slide's tissue";
    }

    new MutationObserver(keepUp).observe(document.body, { childList: true, subtree: true });
    keepUp();
  }

  // Girder 5's viewer is a bundle of its own, which passes its app.
  girder.events.once("g:appload.after", (app) => app?.bindRoutes && attach(app));
  // Girder 3's does not. Every plugin's script has run by this event, in whatever order.
  girder.events.once("g:appload.before", () => {
    const App = girder.plugins?.histomicsui?.App;
    if (!App) return;
    girder.utilities.PluginUtils.wrap(App, "bindRoutes", function (bindRoutes) {
      attach(this);
      return bindRoutes.call(this);
    });
  });
})((window.svgpcr ??= {}));
