// Says which clusters something is in. On a page of one cluster nothing has a cluster, and these add no words.

export function clustersOf(things: { cluster?: string }[]): string[] {
  return [...new Set(things.flatMap(({ cluster }) => cluster ?? []))].sort();
}

const namesShown = 3;
const listFormat = new Intl.ListFormat('en-GB');

/** `eu, us and asia`, or `12 clusters` */
export function listed(clusters: string[]): string {
  if (clusters.length > namesShown) return `${clusters.length} clusters`;
  return listFormat.format(clusters);
}

/** `apps/web in eu and us` */
export function within(subject: string, clusters: string[]): string {
  return clusters.length > 0 ? `${subject} in ${listed(clusters)}` : subject;
}

/** `eu: a sentence` */
export function about(cluster: string | undefined, text: string): string {
  return cluster === undefined ? text : `${cluster}: ${text}`;
}
