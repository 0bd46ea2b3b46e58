// Groups of copies, each led by its suggested original.

import { ask } from "./api.js";
import { button, counted, h, notice, number } from "./dom.js";
import { inspector, verdictOf } from "./inspector.js";
import { more } from "./paging.js";
import { byCollection } from "./pictures.js";
import { card, stored } from "./subjects.js";

const PAGE = 20;

function groupOf({ original, copies, size }) {
  const detail = h("div.detail");
  function compare(trigger, { entry, comparison }) {
    const wasOpen = trigger.ariaExpanded === "true";
    for (const each of group.querySelectorAll("[aria-expanded]"))
      each.ariaExpanded = each === trigger && !wasOpen;
    detail.replaceChildren(
      ...(wasOpen ? [] : [inspector(stored(entry), stored(original), comparison, ["Copy", "Original"])]),
    );
    detail.scrollIntoView({ block: "nearest" });
  }
  function copyCard(copy) {
    if (!copy.comparison) return card(copy.entry, h("span.label.facts", {}, "Linked through another copy"));
    const trigger = button("Compare", () => compare(trigger, copy), ".small");
    trigger.ariaExpanded = false;
    return card(copy.entry, h("span.label", {}, verdictOf(copy.comparison), trigger));
  }
  const first = card(original, h("span.label", {}, h("span.badge.original", {}, "Suggested original")));
  const unlisted = size - 1 - copies.length;
  const title = h(
    "h2",
    {},
    counted(size, "picture"),
    unlisted > 0 && h("span.muted", {}, ` (${number(unlisted)} not shown)`),
  );
  const group = h("li.group", {}, title, h("ul.sheet", {}, first, copies.map(copyCard)), detail);
  return group;
}

async function groupsOf(collection, signal) {
  const list = h("ol.stack");
  let page;
  async function next() {
    page = await ask("duplicates", {
      query: { collection, offset: list.children.length, limit: PAGE },
      signal,
    });
    list.append(...page.groups.map(groupOf));
    return list.children.length < page.total;
  }
  const footer = more(await next(), next);
  const unfinished = page.unmatched
    ? `Up to ${counted(page.unmatched, "picture")} still to be searched for, so more may turn up.`
    : "";
  if (!page.total)
    return notice(
      unfinished ? "No duplicates so far" : "No duplicates",
      unfinished || "Every picture here is the only one of its kind.",
    );
  return [
    h("p.muted.count", {}, counted(page.total, "group"), unfinished && `. ${unfinished}`),
    list,
    footer,
  ];
}

const LEAD =
  "Copies of one picture, largest group first. The suggested original is the largest and least cropped.";
export const showDuplicates = byCollection("duplicates", "Duplicates", LEAD, groupsOf);
