// Building blocks. Strings only ever become text nodes, so names and metadata cannot be markup.

/** `h("a.quiet", {href}, "text")`. Children may be nested lists, and false or null to leave one out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

export const button = (label, onclick, style = "") => h(`button${style}`, { type: "button", onclick }, label);

export const heading = (title, lead, ...tools) =>
  h(
    "header.heading",
    {},
    h("div", {}, h("h1", {}, title), lead && h("p.muted", {}, lead)),
    h("div.tools", {}, tools),
  );

export const notice = (title, text, ...actions) =>
  h("div.notice", {}, h("h2", {}, title), h("p.muted", {}, text), actions);

export const loading = (text) =>
  h("div.notice.loading", { role: "status" }, h("span.spinner"), h("p.muted", {}, text));

export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");

export const failed = (title, error, retry) =>
  h(
    "div.notice.failed",
    { role: "alert" },
    h("h2", {}, title),
    h("p", {}, sentence(error.message)),
    retry && button("Try again", retry),
  );

/** Fills `area` with what `produce` returns, showing the wait and any error in its place. */
export async function load(area, { waiting, failure, signal }, produce) {
  fill(area, loading(waiting));
  try {
    const content = await produce();
    if (!signal.aborted) fill(area, content);
  } catch (error) {
    const retry = () => load(area, { waiting, failure, signal }, produce);
    if (!signal.aborted) fill(area, failed(failure, error, error.isFinal ? null : retry));
  }
}

/** Says something to screen readers. */
export function announce(text) {
  document.getElementById("announcer").textContent = text;
}

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun, plural = `${noun}s`) =>
  `${number(count)} ${count === 1 ? noun : plural}`;
export const percent = (share) => `${Math.round(share * 100)}%`;
export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

export function moment(seconds) {
  const date = new Date(seconds * 1000);
  const isToday = date.toDateString() === new Date().toDateString();
  const text = date.toLocaleString(undefined, {
    dateStyle: isToday ? undefined : "medium",
    timeStyle: "short",
  });
  return h("time.muted", { datetime: date.toISOString() }, text);
}

/** Runs `step` again and again until `signal` aborts, and rests while the tab is hidden. */
export async function repeat(seconds, signal, step) {
  while (!signal.aborted) {
    if (!document.hidden) await step();
    await pause(seconds);
  }
}
