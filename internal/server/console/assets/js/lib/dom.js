// Views describe elements with h, and render changes the page to match. Nodes stay in
// place from one render to the next, and so do focus, selection and scroll positions.
// A string is always text: nothing here parses markup.

const SVG = "http://www.w3.org/2000/svg";
const described = new WeakMap();

/**
 * Describes an element, as in h("a.button", { href }, "Open"). The attributes may be left
 * out. Among them, `key` identifies an item of a list, `on...` is a handler, and `vars`
 * sets CSS variables. Children may be nested in arrays; null and false are skipped.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? { ...children.shift() } : {};
  attributes.class = [...classes, attributes.class].filter(Boolean).join(" ") || null;
  return new Description(tag, attributes, children);
}

class Description {
  constructor(tag, { key, ...attributes }, children) {
    Object.assign(this, { tag, key, attributes, children });
  }
}

/** Makes the children of parent match the descriptions. */
export function render(parent, ...children) {
  const wanted = identify(children, "");
  const ids = new Set(wanted.map(([id]) => id));
  const present = new Map();
  for (const node of [...parent.childNodes]) {
    const id = described.get(node)?.id;
    if (ids.has(id) && !present.has(id)) present.set(id, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [id, child] of wanted) {
    const node = present.get(id) ?? create(parent, child);
    present.delete(id);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    if (child instanceof Description) update(node, child);
    else if (node.data !== String(child) && !isSelected(node)) node.data = child;
    described.set(node, { id, attributes: child.attributes });
  }
}

// A child without a key is known by its place. Skipped children count, so that one which
// comes and goes does not disturb those after it.
function identify(children, path) {
  return children.flatMap((child, i) => {
    if (Array.isArray(child)) return identify(child, `${path}${i}.`);
    if (child == null || child === false || child === "") return [];
    return [[`${path}${child.key === undefined ? i : `#${child.key}`} ${child.tag}`, child]];
  });
}

function create(parent, child) {
  if (!(child instanceof Description)) return document.createTextNode(child);
  const drawn = child.tag === "svg" || parent.namespaceURI === SVG;
  return drawn ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

function update(element, { attributes, children }) {
  const before = described.get(element)?.attributes ?? {};
  render(element, ...children); // first, because a select's value needs its options
  for (const name of Object.keys({ ...before, ...attributes })) {
    const value = attributes[name];
    if (name === "value" || name === "checked" || name.startsWith("on")) {
      if (element[name] !== value) element[name] = value;
    } else if (name === "vars") {
      for (const [variable, setting] of Object.entries(value ?? {})) element.style.setProperty(`--${variable}`, setting);
    } else if (value !== before[name]) {
      setAttribute(element, name, value);
    }
  }
}

function setAttribute(element, name, value) {
  if (typeof value === "boolean" && !name.startsWith("aria-")) element.toggleAttribute(name, value);
  else if (value == null) element.removeAttribute(name);
  else element.setAttribute(name, value);
}

// Text that is being copied holds still until it is let go.
function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

/** Has a screen reader say something. */
export function announce(text) {
  document.getElementById("announcer").textContent = text;
}
