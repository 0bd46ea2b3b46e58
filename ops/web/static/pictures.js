// The contact sheet of everything indexed.

import { ask } from "./api.js";
import { fill, h, heading, load, notice } from "./dom.js";
import { more } from "./paging.js";
import { collectionPicker } from "./pulse.js";
import { card } from "./subjects.js";

const PAGE = 60;

async function sheetOf(collection, signal) {
  const sheet = h("ul.sheet");
  let after = "";
  async function next() {
    const { entries } = await ask("images", { query: { collection, after, limit: PAGE }, signal });
    sheet.append(...entries.map((entry) => card(entry)));
    after = entries.at(-1)?.id;
    return entries.length === PAGE;
  }
  const footer = more(await next(), next);
  const empty = () =>
    notice("No pictures yet", "Put pictures into a watched folder, or run “replik add FOLDER”.");
  return sheet.children.length ? [sheet, footer] : empty();
}

/** A view of one collection or of all. The choice is part of the address, so that Back keeps it. */
export const byCollection =
  (view, title, lead, produce) =>
  (main, signal, chosen = "") => {
    const collection = decodeURIComponent(chosen);
    const picker = collectionPicker(
      collection,
      signal,
      (name) => (location.hash = `${view}/${encodeURIComponent(name)}`),
    );
    const area = h("div");
    fill(main, heading(title, lead, picker), area);
    load(area, { waiting: "Laying them out", failure: `${title} could not be listed`, signal }, () =>
      produce(collection, signal),
    );
  };

export const showPictures = byCollection(
  "pictures",
  "Pictures",
  "Everything that is indexed, oldest first.",
  sheetOf,
);
