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

/** Shows itself only where there is a choice. */
export function collectionPicker(chosen, signal, onChoice) {
  const onchange = () => onChoice((chosen = picker.value));
  const picker = h("select", { "aria-label": "Collection", hidden: true, onchange });
  let listed = null;
  onStatus(({ status }) => {
    const names = Object.keys(status?.collections ?? {});
    if (!status || String(names) === listed) return; // filling it again would close its open menu
    listed = String(names);
    const choices = names.map((name) => h("option", { value: name, selected: name === chosen }, name));
    fill(picker, h("option", { value: "" }, "All collections"), choices);
    picker.hidden = names.length < 2 && !chosen;
  }, signal);
  return picker;
}
