/** The length of the JSON value that a text starts with, or undefined if it starts with none. */
export function jsonValueLength(text: string): number | undefined {
  const token = /\s*(?:"[^"\\]*(?:\\.[^"\\]*)*"|([[{])|([\]}])|[,:]|true|false|null|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)/y;
  let depth = 0;
  do {
    const match = token.exec(text);
    if (!match) return undefined;
    depth += match[1] ? 1 : match[2] ? -1 : 0;
  } while (depth > 0);
  try {
    JSON.parse(text.slice(0, token.lastIndex));
    return token.lastIndex;
  } catch {
    return undefined;
  }
}
