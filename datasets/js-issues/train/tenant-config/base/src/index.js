import { merge } from "./merge.js";

const DEFAULTS = { locale: "en", theme: { colour: "blue", font: { size: 14 } }, features: ["search"] };

export const loadSettings = (...layers) => layers.reduce(merge, merge(DEFAULTS, {}));
