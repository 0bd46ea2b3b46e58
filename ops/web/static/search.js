// Searching by a dropped picture or a stored one: its replicas, or more like it.

import { ask } from "./api.js";
import { announce, button, counted, fill, h, load, loading, notice, number, pause } from "./dom.js";
import { inspector, verdictOf } from "./inspector.js";
import { collectionPicker, onStatus } from "./pulse.js";
import { card, frame, nameOf, sizeOf, stored, uploaded } from "./subjects.js";

const SIMILAR_PICTURES = 36;
const options = { collections: "", related: false };
let dropped = null;

export function searchFor(file) {
  dropped = uploaded(file);
  if (location.hash === "#replicas") dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = "replicas";
}

function chooser(label, style) {
  const input = h("input", {
    type: "file",
    hidden: true,
    onchange: () => input.files[0] && searchFor(input.files[0]),
  });
  return [button(label, () => input.click(), style), input];
}

export function showDropZone(main, signal) {
  const hint = h("p.muted.hint");
  const prints = h("div.prints", {}, h("span"), h("span"));
  const lead =
    "Drop or paste a picture anywhere on this page. Crops, scans, screenshots and mirror images all count.";
  fill(
    main,
    h(
      "section.drop-zone",
      {},
      prints,
      h("h1", {}, "Where else is this picture?"),
      h("p.muted", {}, lead),
      chooser("Choose a picture", ".primary"),
      hint,
    ),
  );
  onStatus(({ status }) => {
    if (!status) return;
    const { images } = status;
    const none = "Nothing is indexed yet. Put pictures into a watched folder, or run “replik add FOLDER”.";
    fill(hint, images ? `It is compared with ${counted(images, "picture")}, and not kept.` : none);
  }, signal);
}

function request(kind, subject, fields, signal) {
  fields = { ...fields, collections: options.collections };
  if (subject.item) return ask(`images/${subject.item.id}/${kind}`, { query: fields, signal });
  return ask(kind === "replicas" ? "query" : kind, { form: { image: subject.file, ...fields }, signal });
}

function hit(match, onclick) {
  const subject = stored(match);
  const text = h(
    "span.about",
    {},
    nameOf(subject),
    h("span.facts", {}, verdictOf(match), ` ${sizeOf(match)}`),
  );
  return h("button.hit", { type: "button", onclick }, frame(subject), text);
}

function browser(subject, matches) {
  const detail = h("div");
  const hits = matches.map((match, index) => hit(match, () => select(index)));
  let selected;
  function select(index) {
    selected = index;
    hits.forEach((each, other) => {
      each.setAttribute("aria-pressed", other === index);
      each.tabIndex = other === index ? 0 : -1;
    });
    const label = subject.item ? "This picture" : "Your picture";
    fill(detail, inspector(subject, stored(matches[index]), matches[index], [label, "Indexed"]));
  }
  function onkeydown(event) {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!hits[selected + step] || event.altKey || event.metaKey) return;
    event.preventDefault();
    select(selected + step);
    hits[selected].focus();
  }
  select(0);
  return [h("div.strip", { role: "toolbar", "aria-label": "Matches", onkeydown }, hits), detail];
}

async function replicas(subject, { signal, title }) {
  const reply = await request("replicas", subject, { related: options.related || null }, signal);
  const copies = reply.matches.filter((match) => match.verdict !== "related").length;
  const others = reply.matches.length - copies;
  const found = copies
    ? `${reply.truncated ? "The best " : ""}${counted(copies, "copy", "copies")}`
    : "No copy";
  announce(fill(title, found, others ? `, ${number(others)} related` : "").textContent);
  if (reply.matches.length) return browser(subject, reply.matches);
  if (reply.blank)
    return notice(
      "Too little to go by",
      "This picture has almost no detail, so only the very same file could be found.",
    );
  return notice("Nothing indexed shows this picture", "“More like this” finds pictures of the same kind.");
}

async function similar(subject, context) {
  const { signal, title, area } = context;
  try {
    const { matches } = await request("similar", subject, { limit: SIMILAR_PICTURES }, signal);
    announce(fill(title, "More like this").textContent);
    if (!matches.length) return notice("Nothing to compare it with", "There are no other pictures here yet.");
    return h(
      "ol.sheet",
      {},
      matches.map((match) => card(match)),
    );
  } catch (error) {
    if (error.code !== "not_ready" || signal.aborted) throw error;
    const { described, total } = error.reply;
    fill(
      area,
      loading(`Getting to know the collection: ${number(described)} of ${counted(total, "picture")}`),
    );
    await pause(1);
    return similar(subject, context);
  }
}

function toolsFor(kind, subject, signal) {
  const again = (change) => {
    Object.assign(options, change);
    dispatchEvent(new CustomEvent("optionschanged"));
  };
  const related = h("input", {
    type: "checkbox",
    checked: options.related,
    onchange: () => again({ related: related.checked }),
  });
  const [other, label] = kind === "replicas" ? ["similar", "More like this"] : ["replicas", "Find copies"];
  return h(
    "div.tools",
    {},
    kind === "replicas" &&
      h(
        "label",
        { title: "Pictures that share only a part, such as a frame or a logo" },
        related,
        "Related too",
      ),
    collectionPicker(options.collections, signal, (collections) => again({ collections })),
    h("a.button", { href: `#${other}${subject.item ? `/${subject.item.id}` : ""}` }, label),
    chooser("Another picture", ".primary"),
  );
}

function results(kind, subject, signal) {
  const [title, area] = [h("h1"), h("div")];
  let running;
  function search() {
    running?.abort();
    running = new AbortController();
    const context = { title, area, signal: AbortSignal.any([signal, running.signal]) };
    const words = { waiting: "Looking through the collection", failure: "This picture could not be checked" };
    load(area, { ...words, signal: context.signal }, () => {
      fill(title, "Searching");
      return { replicas, similar }[kind](subject, context).catch((error) => {
        if (!context.signal.aborted) fill(title, "Not checked");
        throw error;
      });
    });
  }
  addEventListener("optionschanged", search, { signal });
  search();
  const asked = h("div.asked", {}, frame(subject), h("div", {}, title, h("p.muted", {}, nameOf(subject))));
  return [h("header.heading", {}, asked, toolsFor(kind, subject, signal)), area];
}

export const showResults = (kind) => (main, signal, id) => {
  if (!id) return dropped ? fill(main, results(kind, dropped, signal)) : location.replace("#search");
  return load(
    main,
    { waiting: "Opening the picture", failure: "This picture could not be opened", signal },
    async () => {
      const { entry } = await ask(`images/${encodeURIComponent(id)}`, { signal });
      return results(kind, stored(entry), signal);
    },
  );
};
