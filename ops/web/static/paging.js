// A list that grows by pages.

import { button, fill, h, sentence } from "./dom.js";

/** A "Show more" button. `next()` appends a page, and says whether another may follow. */
export function more(isNeeded, next) {
  const trouble = h("p.warning", { role: "alert" });
  const trigger = button("Show more", async () => {
    trigger.disabled = true;
    try {
      footer.hidden = !(await next());
      fill(trouble);
    } catch (error) {
      fill(trouble, sentence(error.message));
    }
    trigger.disabled = false;
  });
  const footer = h("div.more", { hidden: !isNeeded }, trouble, trigger);
  return footer;
}
