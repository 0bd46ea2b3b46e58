// Asks for the token when the page was opened without one.

import { session } from "./api.js";
import { fill, h } from "./dom.js";

export function showSignIn(main, { wasRefused, onSignedIn }) {
  const token = h("input", {
    id: "token",
    type: "password",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
    autocomplete: "current-password",
  });
  const remember = h("input", { type: "checkbox" });
  function onsubmit(event) {
    event.preventDefault();
    session.open(token.value.trim(), { remember: remember.checked });
    onSignedIn();
  }
  const form = h(
    "form.sign-in",
    { onsubmit },
    h("h1", {}, "Sign in"),
    h(
      "p.muted",
      {},
      "Open the link that ",
      h("code", {}, "replik up"),
      " printed, or paste what ",
      h("code", {}, "replik token"),
      " prints.",
    ),
    wasRefused && h("p.warning", { role: "alert" }, "That token was not accepted."),
    h("label", { for: "token" }, "Token"),
    token,
    h("label", {}, remember, "Stay signed in on this device"),
    h("button.primary", {}, "Sign in"),
  );
  fill(main, form);
  token.focus();
}
