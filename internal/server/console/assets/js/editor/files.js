// Where a job's text can come from: an example, or a file of the user's.

import * as api from "../lib/api.js";

const MAX_BYTES = 8 << 20;

export const EXAMPLES = [
  { file: "demo.conf", title: "Demo: made-up orders to files" },
  { file: "csv.conf", title: "CSV file to SQLite, with bad rows" },
  { file: "cdc.conf", title: "Keep a copy of PostgreSQL tables" },
  { file: "edge.conf", title: "Log lines from agents" },
  { file: "query.sql", title: "A job in SQL" },
];

const formatOf = (name) => /\.(json|sql)$/i.exec(name)?.[1].toLowerCase() ?? "hocon";

export const readExample = async (file) => ({ text: await api.example(file), format: formatOf(file) });

/** Reads UTF-8, or UTF-16 that begins with a byte order mark. */
export async function readFile(file) {
  if (file.size > MAX_BYTES) throw new Error(`${file.name} is over ${MAX_BYTES >> 20} MiB, which is too large for a job file.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2).join()] ?? "utf-8";
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    return { text: text.replace(/\r\n?/g, "\n"), format: formatOf(file.name) };
  } catch {
    throw new Error(`${file.name} is not UTF-8 or UTF-16 text. Save it as UTF-8, and open it again.`);
  }
}
