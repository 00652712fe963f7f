const escapeHtml = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Fills each `{{name}}`. One with no value is left as it is. */
export function render(template, values, { html = false } = {}) {
  const show = (value) => (html ? escapeHtml(String(value)) : String(value));
  let text = template;
  for (const [name, value] of Object.entries(values)) text = text.replaceAll(`{{${name}}}`, show(value));
  return text;
}
