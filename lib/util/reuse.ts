/** Shares one successful answer between the calls of a while. */
export function reusedFor<T>(ms: number, load: () => Promise<T>): () => Promise<T> {
  let answer: Promise<T> | undefined;
  let expiresAt = 0;
  return () => {
    if (answer && Date.now() < expiresAt) return answer;
    expiresAt = Date.now() + ms;
    answer = load();
    answer.catch(() => (expiresAt = 0));
    return answer;
  };
}
