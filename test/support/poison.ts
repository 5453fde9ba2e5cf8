import { gunzipSync, gzipSync } from 'node:zlib';
import type { Options } from '../../lib/settings/settings.ts';
import { writeTar } from '../../lib/sources/chart/tar.ts';
import { chartYaml, packChart } from './chart-servers.ts';
import { caseChart, caseValues, echoChart, helmChart } from './charts.ts';

/** Limits low enough that the runaway charts reach them soon, and high enough for the rest on a busy machine. */
export const poisonLimits: Options = {
  renderTimeout: '12s',
  retryDelay: '5s',
  renderMemoryMib: 256,
  maxUnpackedMib: 4,
};

const template = (text: string) => ({ 'templates/poison.yaml': text });

const escaping = gzipSync(
  writeTar([
    { name: 'app/Chart.yaml', data: Buffer.from(chartYaml()) },
    { name: 'app/../../outside.yaml', data: Buffer.from('a: b') },
  ]),
);

/** One release for each kind of bad input, with its true cause and the same resource put right. */
export function poisonReleases(namespace: string) {
  const poison = (name: string, cause: RegExp, chart: Parameters<typeof helmChart>[2], spec: object = {}) => ({
    resource: helmChart(namespace, name, chart, spec),
    cause,
    fixed: helmChart(namespace, name, echoChart),
  });
  const cutShort = gzipSync(gunzipSync(packChart(echoChart))).subarray(0, 90);
  return [
    poison(
      'endless',
      /time limit of 12s/,
      template('{{ $l := until 9999 }}{{ range $l }}{{ range $l }}{{ range $l }}{{ end }}{{ end }}{{ end }}'),
    ),
    poison(
      'greedy',
      /memory limit of 256 MiB/,
      template('{{ $s := "x" }}{{ range until 40 }}{{ $s = repeat 8 $s }}{{ end }}'),
    ),
    poison('unreadable-values', /^valuesContent: .*line 2/, echoChart, { valuesContent: 'a: 1\n  b: [' }),
    poison('wrong-type', /^spec\.createNamespace: expected boolean/, echoChart, { createNamespace: 'yes' }),
    poison('unknown-field', /^spec\.valueContent: helmq knows no such field/, echoChart, { valueContent: 'a: 1' }),
    poison('no-chart', /neither chart nor chartContent/, undefined),
    poison('not-base64', /^chartContent: .*base64/, undefined, { chartContent: 'not base64!' }),
    poison('corrupt', /^chartContent: /, cutShort),
    poison('escaping', /^chartContent: .*outside\.yaml/, escaping),
    poison('bomb', /^chartContent: .*4 MiB/, {
      ...echoChart,
      'a.txt': Buffer.alloc(3 << 20),
      'b.txt': Buffer.alloc(3 << 20),
    }),
    poison('template-error', /templates\/routes\.yaml:7:27[^]*can't evaluate field host/, caseChart('template-error'), {
      valuesContent: caseValues('template-error'),
    }),
    poison('schema', /^values\.schema\.json: [^]*got string, want integer/, caseChart('values-schema'), {
      set: { port: 'eighty' },
    }),
    poison(
      'refused-object',
      /ConfigMap .*\.data\.count: expected string/,
      template('apiVersion: v1\nkind: ConfigMap\nmetadata: {name: refused}\ndata: {count: 3}\n'),
    ),
  ];
}

export function healthyReleases(namespace: string, count: number) {
  return Array.from({ length: count }, (_, index) =>
    helmChart(namespace, `healthy-${index}`, echoChart, { set: { index } }),
  );
}
