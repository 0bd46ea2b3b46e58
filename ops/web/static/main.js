// Chooses the view from the address, and takes pictures dropped or pasted anywhere.

import { session } from "./api.js";
import { showDuplicates } from "./duplicates.js";
import { showMatches } from "./matches.js";
import { showPictures } from "./pictures.js";
import { watchStatus } from "./pulse.js";
import { searchFor, showDropZone, showResults } from "./search.js";
import { showSignIn } from "./signin.js";
import { showStatus } from "./status.js";

const VIEWS = new Map([
  ["search", showDropZone],
  ["replicas", showResults("replicas")],
  ["similar", showResults("similar")],
  ["matches", showMatches],
  ["duplicates", showDuplicates],
  ["pictures", showPictures],
  ["status", showStatus],
]);
const [main, nav, pulse, veil] = ["main", "nav", "#pulse", "#veil"].map((selector) =>
  document.querySelector(selector),
);
let viewing = null;
let watching = null;

function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  history.replaceState(null, "", "#search"); // out of the address bar, and so out of bookmarks and screenshots
  if (/^[!-~]+$/.test(token)) session.open(token);
}

function route({ wasRefused = false } = {}) {
  takeTokenFromLink();
  viewing?.abort();
  viewing = new AbortController();
  nav.hidden = pulse.hidden = !session.token;
  if (!session.token) {
    watching?.abort();
    watching = null;
    return showSignIn(main, { wasRefused, onSignedIn: route });
  }
  if (!watching) watchStatus((watching = new AbortController()).signal);
  const [name, id] = location.hash.slice(1).split("/");
  const current = nav.querySelector(`a[href="#${CSS.escape(name)}"]`) ?? nav.firstElementChild;
  for (const link of nav.children) link.ariaCurrent = link === current ? "page" : null;
  document.title = `${current.textContent} · replik`;
  return (VIEWS.get(name) ?? showDropZone)(main, viewing.signal, id);
}

function take(event, transfer) {
  const [file] = transfer?.files ?? [];
  if (!file) return;
  event.preventDefault();
  if (session.token) searchFor(file);
}

addEventListener("hashchange", () => {
  main.focus({ preventScroll: true }); // whatever had the focus is about to go
  scrollTo(0, 0);
  route();
});
addEventListener("signedout", (event) => route(event.detail));
addEventListener("paste", (event) => take(event, event.clipboardData));
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  veil.hidden = !session.token;
});
veil.addEventListener("dragleave", () => (veil.hidden = true));
addEventListener("drop", (event) => {
  veil.hidden = true;
  take(event, event.dataTransfer);
});
route();
