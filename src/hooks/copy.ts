type Fields = Record<string, unknown>;

function clone(value: unknown, freeze: boolean): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) {
    const items = value.map((item) => clone(item, freeze));
    return freeze ? Object.freeze(items) : items;
  }
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype !== Object.prototype && prototype !== null) return value instanceof Date ? new Date(value) : value;
  return freeze ? frozenFields(value as Fields) : copiedFields(value as Fields);
}

function copiedFields(value: Fields): Fields {
  // The spread defines a `__proto__` key as data, and so does an assignment once the key is there.
  const fields = { ...value };
  for (const key in value) if (typeof value[key] === 'object') fields[key] = clone(value[key], false);
  return fields;
}

/** Built key by key, since freezing what a spread made is several times as slow. */
function frozenFields(value: Fields): Readonly<Fields> {
  const fields: Fields = {};
  for (const key in value) {
    const item = clone(value[key], true);
    // Assigning to this one key would set the prototype.
    if (key !== '__proto__') fields[key] = item;
    else Object.defineProperty(fields, key, { value: item, enumerable: true });
  }
  return Object.freeze(fields);
}

function cloneOf(value: unknown, freeze: boolean): unknown {
  try {
    return clone(value, freeze);
  } catch (cause) {
    if (!(cause instanceof RangeError)) throw cause;
    throw new TypeError('A value that a plugin or a tool gave contains itself, or is nested too deeply', { cause });
  }
}

/** A deep copy of plain data, in a twentieth of `structuredClone`'s time. Instances of classes are shared. */
export const copy = <Value>(value: Value): Value => cloneOf(value, false) as Value;

export const frozenCopy = <Value>(value: Value): Value => cloneOf(value, true) as Value;
