// Requests and markup, for the other scripts.
(function (svgpcr) {
  "use strict";

  const LOGIN_ENDED = "Your login has ended. Log in again. A job that is running goes on.";
  const NO_ANSWER = "The server does not answer. Check your connection.";

  /** Fails with a message for the screen. `isLost` marks a failure that may pass by itself. */
  svgpcr.request = async function (method, url, data, options = {}) {
    try {
      return await girder.rest.restRequest({ method, url, data, error: null, ...options });
    } catch ({ status, responseJSON }) {
      const isLost = !(status >= 400 && status < 500);
      const said = status === 401 ? LOGIN_ENDED : isLost ? NO_ANSWER : responseJSON?.message;
      throw Object.assign(new Error(said ?? NO_ANSWER), { isLost });
    }
  };

  svgpcr.element = (html) => document.createRange().createContextualFragment(html).firstElementChild;

  /** The elements under `root` that have a data-part, by that name. */
  svgpcr.partsOf = (root) =>
    Object.fromEntries([...root.querySelectorAll("[data-part]")].map((part) => [part.dataset.part, part]));

  svgpcr.markOf = (layer) => layer.get("annotation")?.attributes?.svgpcr;
})((window.svgpcr ??= {}));
