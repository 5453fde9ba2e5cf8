/** What is left of the work that a text may cause beyond one parse. All its documents share it. */
export interface Budget {
  aliasedNodes: number;
  aliasedCharacters: number;
  reparsedCharacters: number;
}

export function newBudget(): Budget {
  // go-yaml gives up at about this many nodes.
  return { aliasedNodes: 1_200_000, aliasedCharacters: 64 * 2 ** 20, reparsedCharacters: 32 * 2 ** 20 };
}
