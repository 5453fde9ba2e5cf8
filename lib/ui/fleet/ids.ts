// The same key exists in several clusters, so an ID in a fleet starts with the cluster's name.

/** The name is encoded, since it may hold slashes. */
export function fleetId(cluster: string, key: string): string {
  return `${encodeURIComponent(cluster)}/${key}`;
}

/** The release's key, if the ID is one of this cluster's. */
export function keyIn(cluster: string, id: string): string | undefined {
  const prefix = fleetId(cluster, '');
  return id.startsWith(prefix) ? id.slice(prefix.length) : undefined;
}
