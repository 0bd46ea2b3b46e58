// Backlog, rate and failures.

import { ask, session } from "./api.js";
import { button, failed, fill, h, heading, load, loading, number } from "./dom.js";
import { more } from "./paging.js";
import { onStatus } from "./pulse.js";

const PAGE = 50;

const figure = (label, value, note) =>
  h("div.figure", {}, h("dt.eyebrow", {}, label), h("dd.value", {}, value), h("dd.facts", {}, note));

function outlook({ pending, seconds_left: left }) {
  if (!pending) return "All caught up";
  if (left === null) return "None indexed in the last half minute";
  return left < 90 ? `About ${Math.ceil(left)} s to go` : `About ${number(Math.round(left / 60))} min to go`;
}

function figuresOf(status) {
  const collections = Object.entries(status.collections).map(([name, count]) =>
    h("li", {}, h("bdi", {}, name), h("span.muted", {}, number(count))),
  );
  return [
    h(
      "dl.figures",
      {},
      figure("Searchable", number(status.images), `${(status.bytes / 1e6).toFixed(1)} MB of index`),
      figure("Waiting", number(status.pending), outlook(status)),
      figure("Files a second", status.rate.toFixed(1), "Over the last half minute"),
      figure("Failed", number(status.failed), status.failed ? "Listed below" : "Every file could be read"),
    ),
    collections.length > 0 &&
      h("section.panel", {}, h("h2", {}, "Collections"), h("ul.rows", {}, collections)),
  ];
}

async function failuresOf(signal) {
  const list = h("ul.rows");
  const rowOf = ({ path, message, missing }) =>
    h("li", {}, h("bdi", {}, path), h("span.muted", {}, message, missing && " (the file has gone)"));
  async function next() {
    const { failures } = await ask("failures", {
      query: { offset: list.children.length, limit: PAGE },
      signal,
    });
    list.append(...failures.map(rowOf));
    return failures.length === PAGE;
  }
  const footer = more(await next(), next);
  const advice = h(
    "p.muted",
    {},
    "A file is tried again when it changes, or by ",
    h("code", {}, "replik failures --retry"),
    ".",
  );
  return h("section.panel", {}, h("h2", {}, "Files that could not be read"), advice, list, footer);
}

export function showStatus(main, signal) {
  const [figures, failures] = [h("div", {}, loading("Asking the service")), h("div")];
  fill(
    main,
    heading(
      "Status",
      "How indexing is going.",
      button("Sign out", () => session.close()),
    ),
    figures,
    failures,
  );
  let listed = 0;
  onStatus(({ status, error }) => {
    fill(figures, error ? failed("The service does not answer", error) : figuresOf(status));
    if (error || status.failed === listed) return;
    listed = status.failed;
    if (listed)
      load(
        failures,
        { waiting: "Fetching the failures", failure: "The failures could not be listed", signal },
        () => failuresOf(signal),
      );
    else fill(failures);
  }, signal);
}
