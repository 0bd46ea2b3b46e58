// The live feed of pairs, newest first.

import { ask } from "./api.js";
import {
  announce,
  button,
  counted,
  fill,
  h,
  heading,
  load,
  moment,
  notice,
  pause,
  repeat,
  sentence,
} from "./dom.js";
import { inspector, outlined, summaryOf, verdictOf } from "./inspector.js";
import { more } from "./paging.js";
import { nameOf, stored } from "./subjects.js";

const PAGE = 30;
const POLL_SECONDS = 1.5;
const KEPT_ROWS = 300; // a page left open for days must not grow for ever

/** It asks first, in place, because a dismissal is for good. */
function dismissal(pair, onDismissed) {
  const box = h("span.tools");
  const show = (...children) => fill(box, children).lastChild.focus();
  const offer = button("Not a match", () => show("Never report these two again?", confirm, keep));
  const keep = button("Keep", () => show(offer));
  const confirm = button("Dismiss", dismiss, ".primary");
  async function dismiss() {
    confirm.disabled = true;
    try {
      await ask(`matches/${pair.sequence}/dismiss`, { method: "POST" });
      onDismissed();
    } catch (error) {
      confirm.disabled = false;
      show(h("span.warning", { role: "alert" }, sentence(error.message)), confirm, keep);
    }
  }
  return fill(box, offer);
}

function rowOf(pair) {
  const [arrival, match, { comparison }] = [stored(pair.arrival), stored(pair.match), pair];
  const detail = h("div.detail");
  const compare = button("Compare", () => {
    compare.ariaExpanded = !detail.firstChild;
    fill(detail, !detail.firstChild && inspector(arrival, match, comparison, ["Arrived", "Earlier"]));
  });
  compare.ariaExpanded = false;
  function leave() {
    (
      (row.nextElementSibling ?? row.previousElementSibling)?.querySelector("button") ?? row.closest("main")
    )?.focus();
    row.remove();
    announce("Dismissed");
  }
  const about = h(
    "div.about",
    {},
    h("p.summary", {}, verdictOf(comparison), moment(pair.time)),
    h("h2", {}, nameOf(arrival)),
    h("p.earlier", {}, h("span.muted", {}, "matches"), nameOf(match)),
    h("p.facts", {}, summaryOf(comparison)),
  );
  const both = h(
    "div.both",
    {},
    outlined(arrival, comparison.query_outline),
    outlined(match, comparison.match_outline),
  );
  const row = h(
    "li.pair",
    { "data-sequence": pair.sequence },
    both,
    about,
    h("div.tools", {}, compare, dismissal(pair, leave)),
    detail,
  );
  return row;
}

class Feed {
  list = h("ol.stack.feed");
  newest = 0;
  oldest = null;

  constructor(signal) {
    this.fetch = async (query) =>
      (await ask("matches", { query: { newest: true, limit: PAGE, ...query }, signal })).pairs;
    this.footer = more(false, () => this.appendOlder());
  }

  async appendOlder() {
    const pairs = await this.fetch({ before: this.oldest });
    this.list.append(...pairs.map(rowOf));
    this.newest ||= pairs[0]?.sequence ?? 0;
    this.oldest = pairs.at(-1)?.sequence ?? this.oldest;
    return pairs.length === PAGE;
  }

  /** From the oldest unseen pair on, so that a burst leaves no gap. */
  async prependNewer() {
    const pairs = await this.fetch({ after: this.newest, newest: false, limit: KEPT_ROWS });
    if (!pairs.length) return;
    this.newest = pairs.at(-1).sequence;
    const inUse = this.list.querySelector(":focus, .inspector");
    const top = inUse?.getBoundingClientRect().top;
    for (const row of pairs.map(rowOf)) {
      row.classList.add("fresh");
      this.list.prepend(row);
    }
    announce(counted(pairs.length, "new match", "new matches"));
    // What someone is looking at, or about to dismiss, stays where it is on the screen.
    if (inUse) scrollBy(0, inUse.getBoundingClientRect().top - top);
    if (inUse || this.list.children.length <= KEPT_ROWS) return;
    for (const row of [...this.list.children].slice(KEPT_ROWS)) row.remove();
    this.oldest = this.list.lastElementChild.dataset.sequence;
    this.footer.hidden = false;
  }
}

export function showMatches(main, signal) {
  const [area, state] = [h("div"), h("span.pulse")];
  const report = (kind, text) => (fill(state, text).dataset.state = kind);
  fill(
    main,
    heading("Matches", "Pictures that arrived, and turned out to be copies of earlier ones.", state),
    area,
  );
  load(
    area,
    { waiting: "Fetching the matches", failure: "The matches could not be listed", signal },
    async () => {
      const feed = new Feed(signal);
      feed.footer.hidden = !(await feed.appendOlder());
      report("idle", "Live");
      const step = () =>
        feed.prependNewer().then(
          () => report("idle", "Live"),
          () => report("down", "Reconnecting"),
        );
      pause(POLL_SECONDS).then(() => repeat(POLL_SECONDS, signal, step));
      return [
        feed.list,
        notice("No matches yet", "When a copy of an indexed picture arrives, it appears here by itself."),
        feed.footer,
      ];
    },
  );
}
