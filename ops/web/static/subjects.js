// A subject is a picture that the page can show: {name, item?, open()}. `open` gives {blob, width, height},
// where the size is the upright original's, in which outlines and transforms are measured.

import { send } from "./api.js";
import { h, number } from "./dom.js";

const KEPT_PREVIEWS = 600;
const previews = new Map();

function previewOf(id) {
  if (!previews.has(id)) {
    const request = send(`images/${encodeURIComponent(id)}/preview`).then((response) => response.blob());
    request.catch(() => previews.delete(id));
    previews.set(id, request);
    if (previews.size > KEPT_PREVIEWS) previews.delete(previews.keys().next().value);
  }
  return previews.get(id);
}

export const fullName = (item) => item.path ?? item.key ?? item.id;

export function stored(item) {
  const open = async () => ({
    blob: await previewOf(item.preview ?? item.id),
    width: item.width,
    height: item.height,
  });
  return { item, open, name: item.path ? item.path.split("/").pop() : fullName(item) };
}

export function uploaded(file) {
  let opened = null;
  function open() {
    opened ??= asItIs(file).catch(() => rendered(file));
    opened.catch(() => (opened = null));
    return opened;
  }
  return { file, name: file.name, open };
}

/** Only JPEG: in other formats browsers differ on EXIF orientation, and play animations. */
async function asItIs(file) {
  const [first, second] = new Uint8Array(await file.slice(0, 2).arrayBuffer());
  if (first !== 0xff || second !== 0xd8) throw new Error("not a JPEG");
  const { naturalWidth: width, naturalHeight: height } = await decoded(file);
  return { blob: file, width, height };
}

/** The picture as the search saw it. */
async function rendered(file) {
  const response = await send("render", { form: { image: file } });
  const [width, height] = response.headers.get("Original-Size").split("x").map(Number);
  return { blob: await response.blob(), width, height };
}

export async function decoded(blob) {
  const image = h("img", { alt: "", draggable: "false", src: URL.createObjectURL(blob) });
  try {
    await image.decode();
  } finally {
    URL.revokeObjectURL(image.src);
  }
  return image;
}

const onSight = new WeakMap();
const lookout = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      lookout.unobserve(target);
      onSight.get(target)();
    }
  },
  { rootMargin: "300px" },
);

/** A box that fetches its picture once it comes into view. `decorate(opened)` may add an overlay. */
export function frame(subject, decorate = () => []) {
  const box = h("span.frame.waiting");
  onSight.set(box, async () => {
    try {
      const opened = await subject.open();
      box.append(await decoded(opened.blob), ...decorate(opened));
    } catch {
      box.append(h("span.absent", {}, "No preview"));
    }
    box.classList.remove("waiting");
  });
  lookout.observe(box);
  return box;
}

export const sizeOf = (item) => `${number(item.width)} × ${number(item.height)}`;

/** Isolated, so that a right-to-left mark in a name cannot turn the text around it. */
export const nameOf = (subject) =>
  h("bdi.name", { title: subject.item ? fullName(subject.item) : subject.name }, subject.name);

export const factsOf = (item) =>
  h(
    "span.facts",
    {},
    `${sizeOf(item)} · `,
    h("bdi", {}, item.collection ?? "checked only"),
    item.missing && h("span.warning", {}, " · file gone"),
  );

export const linksOf = (item) =>
  h(
    "span.links",
    {},
    h("a", { href: `#replicas/${item.id}` }, "Find copies"),
    h("a", { href: `#similar/${item.id}` }, "More like this"),
  );

/** A picture on a contact sheet. */
export function card(item, label) {
  const subject = stored(item);
  return h("li.card", {}, frame(subject), label, nameOf(subject), factsOf(item), linksOf(item));
}
