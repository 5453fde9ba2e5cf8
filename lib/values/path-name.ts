/** `ingress.hosts[0]`, `nodeSelector["kubernetes.io/os"]` */
export function nameOf(path: (string | number)[]): string {
  const part = (key: string | number, index: number): string =>
    typeof key === 'string' && /^[A-Za-z_][\w-]*$/.test(key) ? `${index ? '.' : ''}${key}` : `[${JSON.stringify(key)}]`;
  return path.map(part).join('');
}
