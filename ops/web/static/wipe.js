// Two pictures laid over each other by the match's transform, with a slider that wipes between them.

import { fill, h, notice } from "./dom.js";
import { decoded } from "./subjects.js";

const MAX_LAYER_PIXELS = 4096; // a larger layer exceeds the texture size of phones

const product = (a, b) =>
  a.map((row) => b[0].map((_, x) => row.reduce((sum, value, k) => sum + value * b[k][x], 0)));
const scaling = (factor, left = 0, top = 0) => [
  [factor, 0, -left * factor],
  [0, factor, -top * factor],
  [0, 0, 1],
];

/** CSS's 4 x 4 form, by columns. It carries mirroring and perspective as they are. */
const matrix3d = ([[a, b, c], [d, e, f], [g, i, j]]) =>
  `matrix3d(${[a, d, 0, g, b, e, 0, i, 0, 0, 1, 0, c, f, 0, j]})`;

function boundsOf(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  return { left, top, width: Math.max(...xs) - left, height: Math.max(...ys) - top };
}

/** Lays `image` out near its size on screen, since browsers shrink smoothly in layout but not in transforms. */
function place(image, { width, height }, toStage, outline, stageWidth) {
  const shared = boundsOf(outline);
  const zoom = Math.min(
    (stageWidth / Math.max(shared.width, shared.height)) * 1.5,
    MAX_LAYER_PIXELS / Math.max(width, height),
  );
  // A homography's sign is free, but a browser draws only what has positive depth.
  const depth = toStage[2][0] * outline[0][0] + toStage[2][1] * outline[0][1] + toStage[2][2];
  const matrix = product(toStage, scaling(1 / zoom)).map((row) => row.map((value) => value / depth));
  Object.assign(image.style, {
    width: `${width * zoom}px`,
    height: `${height * zoom}px`,
    transform: matrix3d(matrix),
  });
}

async function stageOf(subjects, comparison) {
  const [query, match] = await Promise.all(subjects.map((subject) => subject.open()));
  const [above, below] = await Promise.all([decoded(query.blob), decoded(match.blob)]);
  const box = boundsOf(comparison.match_outline);
  const corners = comparison.match_outline.map(
    ([x, y]) => `${((x - box.left) / box.width) * 100}% ${((y - box.top) / box.height) * 100}%`,
  );
  const shared = h("div.shared", {}, h("div.layer", {}, below), h("div.layer.above", {}, above));
  shared.style.clipPath = `polygon(${corners})`;
  const slider = h("input", {
    type: "range",
    min: 0,
    max: 100,
    value: 50,
    "aria-label": "Wipe between the two pictures",
  });
  const stage = h("div.stage", {}, shared, slider, h("span.divider"));
  stage.style.setProperty("--aspect", box.width / box.height);
  slider.addEventListener("input", () => stage.style.setProperty("--wipe", `${slider.value}%`));
  new ResizeObserver(
    ([
      {
        contentRect: { width },
      },
    ]) => {
      if (!width) return;
      const matchToStage = scaling(width / box.width, box.left, box.top);
      place(below, match, matchToStage, comparison.match_outline, width);
      place(above, query, product(matchToStage, comparison.transform), comparison.query_outline, width);
    },
  ).observe(stage);
  return stage;
}

/** The shared region, turned the way the match has it. `labels` name the query's side and the match's. */
export function wipe(subjects, comparison, labels) {
  const table = h("div.light-table.waiting");
  const toggle = h("input", {
    type: "checkbox",
    onchange: () => table.classList.toggle("difference", toggle.checked),
  });
  const legend = h(
    "figcaption",
    {},
    h("span", {}, `◂ ${labels[0]}`),
    h("label", {}, toggle, "Show differences"),
    h("span", {}, `${labels[1]} ▸`),
  );
  stageOf(subjects, comparison)
    .then((stage) => fill(table, stage))
    .catch(() => {
      legend.hidden = true;
      fill(
        table,
        notice(
          "Nothing to wipe between",
          "One of the two pictures cannot be shown here. The verdict does not depend on that.",
        ),
      );
    })
    .finally(() => table.classList.remove("waiting"));
  return h("figure.wipe", {}, table, legend);
}
