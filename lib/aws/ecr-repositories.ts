/** Whether one of the repositories' ARNs, in which `*` stands for anything, names this repository of this registry. */
export function isAmong(arns: string[], host: string, repository: string): boolean {
  const [, account, region] = /^(\d+)\.dkr[.-]ecr(?:-fips)?\.([a-z0-9-]+)\./.exec(host) ?? [];
  const wanted = `${region}:${account}:repository/${repository}`;
  return arns.some((arn) => {
    const parts = arn.split(':').slice(3).join(':').split('*');
    return new RegExp(`^${parts.map((part) => RegExp.escape(part)).join('.*')}$`).test(wanted);
  });
}
