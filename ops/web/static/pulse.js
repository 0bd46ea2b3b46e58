// The service's status, asked for in one place and shared with every view.

import { ask } from "./api.js";
import { counted, fill, h, number, repeat } from "./dom.js";

const POLL_SECONDS = 3;
const readings = new EventTarget();
let latest = null; // {status} or {error}

function show({ status, error }) {
  const pulse = document.getElementById("pulse");
  pulse.dataset.state = error ? "down" : status.pending ? "busy" : "idle";
  if (error) return fill(pulse, "Not answering");
  const waiting = status.pending > 0 && ` · ${number(status.pending)} waiting`;
  return fill(
    pulse,
    counted(status.images, "picture"),
    waiting,
    status.failed > 0 && ` · ${number(status.failed)} failed`,
  );
}

export function watchStatus(signal) {
  latest = null;
  return repeat(POLL_SECONDS, signal, async () => {
    const reading = await ask("status", { signal }).then(
      (status) => ({ status }),
      (error) => ({ error }),
    );
    if (signal.aborted) return;
    show((latest = reading));
    readings.dispatchEvent(new Event("reading"));
  });
}

/** Calls `listener` with the last reading, if there is one, and with each new one. */
export function onStatus(listener, signal) {
  readings.addEventListener("reading", () => listener(latest), { signal });
  if (latest) listener(latest);
}

export function latestStatus() {
  const heard = new AbortController();
  const first = new Promise((resolve) => onStatus(({ status }) => status && resolve(status), heard.signal));
  return first.finally(() => heard.abort());
}

/** Shows itself only where there is a choice. */
export function collectionPicker(chosen, onChoice) {
  const picker = h("select", {
    "aria-label": "Collection",
    hidden: true,
    onchange: () => onChoice(picker.value),
  });
  latestStatus().then(({ collections }) => {
    const choices = Object.keys(collections).map((name) =>
      h("option", { value: name, selected: name === chosen }, name),
    );
    fill(picker, h("option", { value: "" }, "All collections"), choices).hidden =
      choices.length < 2 && !chosen;
  });
  return picker;
}
