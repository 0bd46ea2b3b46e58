// One pair up close: the shared region outlined on both, the wipe, and the facts.

import { h, percent, sentence, svg } from "./dom.js";
import { factsOf, frame, fullName, linksOf, nameOf } from "./subjects.js";
import { wipe } from "./wipe.js";

const VERDICTS = { exact: "Same file", replica: "Replica", related: "Related" };

export const verdictOf = ({ verdict }) => h(`span.badge.${verdict}`, {}, VERDICTS[verdict]);

/** The picture, dimmed outside `outline`. The overlay fits its box exactly as the picture does. */
export function outlined(subject, outline) {
  return frame(subject, ({ width, height }) => {
    const points = outline.join(" ");
    const overlay = svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, "aria-hidden": "true" },
      svg("path", { class: "shade", d: `M0,0H${width}V${height}H0Z M${points}Z` }),
      svg("polygon", { class: "halo", points }),
      svg("polygon", { class: "outline", points }),
    );
    return [overlay];
  });
}

export function summaryOf(comparison) {
  if (comparison.verdict === "exact") return "Byte for byte the same.";
  const [ofQuery, ofMatch] = [comparison.query_overlap, comparison.match_overlap].map(percent);
  const shown = `${ofQuery} of the first shows ${ofMatch} of the second${comparison.mirrored ? ", mirrored" : ""}.`;
  return comparison.reason ? `${shown} ${sentence(comparison.reason)}` : shown;
}

function side(label, subject, outline) {
  const caption = h("figcaption", {}, h("span.eyebrow", {}, label), nameOf(subject));
  return h("figure.side", {}, outlined(subject, outline), caption);
}

function record(label, { item }) {
  if (!item) return null;
  const row = (name, value) => [h("dt", {}, h("bdi", {}, name)), h("dd", {}, value)];
  const text = (value) => h("bdi", {}, typeof value === "string" ? value : JSON.stringify(value));
  const rows = [
    row(label, [text(fullName(item)), factsOf(item), item.id && linksOf(item)]),
    Object.entries(item.metadata ?? {}).map(([name, value]) => row(name, text(value))),
  ];
  return h("dl.record", {}, rows);
}

export function inspector(query, match, comparison, labels) {
  const score = h("span.muted.score", {}, `Score ${comparison.score.toFixed(2)}`);
  return h(
    "section.inspector",
    { "aria-label": "Comparison" },
    h("p.summary", {}, verdictOf(comparison), h("span", {}, summaryOf(comparison)), score),
    h(
      "div.sides",
      {},
      side(labels[0], query, comparison.query_outline),
      side(labels[1], match, comparison.match_outline),
    ),
    wipe([query, match], comparison, labels),
    h("div.records", {}, record(labels[0], query), record(labels[1], match)),
  );
}
