import { readFileSync } from 'node:fs';
import { type Files, packChart, packFolder } from './chart-servers.ts';

export const casesFolder = new URL('../cases/', import.meta.url).pathname;

export const caseChart = (name: string) => packFolder(`${casesFolder}${name}/chart`);
export const caseValues = (name: string, file = 'values.yaml') => readFileSync(`${casesFolder}${name}/${file}`, 'utf8');

/** A HelmChart resource with its chart inline. */
export function helmChart(namespace: string, name: string, chart: Buffer | Files | undefined, spec: object = {}) {
  const chartContent = chart && (Buffer.isBuffer(chart) ? chart : packChart(chart)).toString('base64');
  return {
    apiVersion: 'helm.cattle.io/v1',
    kind: 'HelmChart',
    metadata: { namespace, name },
    spec: { chartContent, ...spec },
  };
}

/** A HelmChart with `helmq.dev/` annotations. */
export function annotated(chart: ReturnType<typeof helmChart>, given: Record<string, string>) {
  const annotations = Object.fromEntries(Object.entries(given).map(([name, text]) => [`helmq.dev/${name}`, text]));
  return { ...chart, metadata: { ...chart.metadata, annotations } };
}

export function secret(namespace: string, name: string, entries: Record<string, string>) {
  const data = Object.fromEntries(
    Object.entries(entries).map(([key, text]) => [key, Buffer.from(text).toString('base64')]),
  );
  return { apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name }, data };
}

/** One ConfigMap, named after the release, whose `values` key holds the values as JSON. */
export const echoChart: Files = {
  'templates/echo.yaml': `apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  values: {{ toJson .Values | quote }}
`,
};

/** A Deployment named after the release. The simulated node acts on `.Values.image`. */
export const deploymentTemplate = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      containers:
        - name: main
          image: {{ .Values.image | default "app" }}
`;

/** A Job hook named `<release>-<name>`. The simulated node acts on its image, which may be a template expression. */
export function jobHook(
  name: string,
  events: string,
  image = 'job',
  annotations: Record<string, string> = {},
  spec: object = {},
) {
  return JSON.stringify(
    {
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { name: `{{ .Release.Name }}-${name}`, annotations: { 'helm.sh/hook': events, ...annotations } },
      spec: {
        backoffLimit: 0,
        template: { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image }] } },
        ...spec,
      },
    },
    null,
    1,
  );
}
