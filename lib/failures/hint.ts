import { allowDigestMismatchAnnotation } from '../release/chart.ts';

type Rule = [pattern: RegExp, hint: (...groups: string[]) => string];

const orClientSide = 'or let the release be applied client-side';
const setDots = 'in a set key, write a dot that is part of a name as \\.';

/** The first rule that matches counts. A pattern is the wording of Helm, the API server or helmq. */
const rules: Rule[] = [
  // A chart's own `fail` or `required` has said what it wants, in words that may match anything below.
  [/^execution error at \(/, () => ''],
  [/at <\$?\.values\./, () => 'the template must say .Values, with a capital V'],
  [
    /at <[^>\n]*?(\w+)\.(\w+)(?:\.\w+)*>:\s+nil pointer evaluating interface \{\}\.\2$/,
    (parent, field) => `the template reads .${field} from ${parent}, which is not set`,
  ],
  [
    /can't evaluate field (\w+) in type (?:interface \{\}|string|bool|float64|int64|\[\]interface \{\})$/,
    (field) => `the template reads .${field} from a value that is not a map`,
  ],
  [/>:\s+range can't iterate over/, () => 'the template loops over a value that is neither a list nor a map'],
  [/wrong type for value; expected string; got (float64|int64|int|bool)$/, () => 'a value must be a string: quote it'],
  [
    /^YAML parse error.*cannot unmarshal object into Go struct field \S*annotations of type string/,
    () => `an annotation's value is a map; ${setDots}`,
  ],
  [
    /^YAML parse error on (\S+): error converting YAML to JSON: yaml: line \d+/,
    (file) => `the line is one of what ${file} renders to, and not of the template`,
  ],
  [
    /(\S+): expected string, got &value\.valueUnstructured\{Value:(true|false|-?\d[\d.e+-]*)\}/,
    (field) => `${field} must be a string: quote it`,
  ],
  [
    /\.(annotations|labels|matchLabels|nodeSelector)\.\S+: expected string, got &value\.valueUnstructured\{Value:map/,
    (field) => `an entry of ${field} is a map; ${setDots}`,
  ],
  [
    /cannot unmarshal (?:bool|number) into Go struct field \w*(\S+) of type string/,
    (field) => `${field} takes only strings: quote the value`,
  ],
  [
    /: field not declared in schema|strict decoding error: unknown field/,
    () => "check the field's spelling and indentation",
  ],
  [/duplicate entries for key (\[.*?\])/, (key) => `a list has ${key} twice: drop one, ${orClientSide}`],
  [/(\S+) in body must be of type \w+: "null"/, (field) => `${field} renders as null: leave it out, ${orClientSide}`],
  [/rollingUpdate: Forbidden: may not be specified/, () => `have the chart remove rollingUpdate, ${orClientSide}`],
  [/generateName and no name/, () => `give the object a name, ${orClientSide}`],
  [
    /Apply failed with \d+ conflicts?: conflicts? with "([^"]+)"/,
    (manager) => `leave the field to ${manager}, or force conflicts, ${orClientSide}`,
  ],
  [/quantities must match the regular expression/, () => 'write a quantity as 500m, 512Mi or 2G'],
  [
    /Forbidden: updates to statefulset spec/,
    () => 'change the value back, or delete the StatefulSet with --cascade=orphan and run helmq retry',
  ],
  [/(field|spec) is immutable/, () => 'change the value back, or delete the object and run helmq retry'],
  [
    /no matches for kind "(\w+)" in version "((?:extensions|apps|batch|policy|autoscaling|(?:networking|apiextensions|rbac\.authorization|admissionregistration|storage|scheduling|discovery|flowcontrol\.apiserver)\.k8s\.io)\/v\d(?:alpha|beta)\d)"/,
    (kind, version) => `this cluster does not serve ${version} ${kind}: use a chart version that is made for it`,
  ],
  [
    /no matches for kind "(\w+)" in version "([\w-]+\.[\w.-]+\/\w+)"/,
    (kind, version) => `install the CRD of ${version} ${kind}, and the release goes on by itself`,
  ],
  [
    /cannot be imported into the current release: it belongs to the release (\S+)/,
    (owner) => `give the object another name, or take it out of the release ${owner}`,
  ],
  [
    /cannot be imported into the current release: no Helm release owns it/,
    () => 'delete the object and run helmq retry, or let the release take ownership of it',
  ],
  [/^the Helm release \S+ belongs to/, () => 'give one of the two resources another release name or namespace'],
  [
    /^spec\.driver: the release/,
    () => "set the driver back, or change it only together with the release's namespace, which uninstalls the release",
  ],
  [
    /and the resource does not ask for it to be uninstalled$/,
    () => 'set spec.upgrade.chartNameChangeStrategy to InPlaceUpdate, or to Reinstall to delete its objects first',
  ],
  [
    /^a release named \S+ exists, of the chart/,
    () => 'give the release another name, or uninstall the one that is there',
  ],
  [/is not a list: no Items field|holds another list/, () => 'a List holds another List, which Helm cannot install'],
  [
    /^(?:[\w .[\]]+: )?(Secret|ConfigMap) (\S+) does not exist$/,
    (kind) => `create the ${kind}, and the release goes on by itself`,
  ],
  [/namespaces "([\w-]+)" not found/, (name) => `create the namespace ${name}, or set createNamespace`],
  [
    /User "system:serviceaccount:([\w-]+):([\w.-]+)" cannot (\w+) resource "([\w./-]+)"/,
    (namespace, name, verb, resource) =>
      `let the ServiceAccount ${namespace}/${name} ${verb} ${resource}, then run helmq retry`,
  ],
  [
    /has the digest \S+, but the repository's index gives/,
    () =>
      `have the repository's index made again, or, if you trust the archive, annotate this resource with ${allowDigestMismatchAnnotation}=true`,
  ],
  [
    /(v?(\d+(?:\.\d+){0,2})-\S+) is a prerelease, and a range/,
    (version, stable) => `ask for ${version} itself, or for a range such as ">=${stable}-0"`,
  ],
  [/^chart requires kubeVersion/, () => "use a chart version that supports the cluster's Kubernetes version"],
  [/passed the time limit/, () => 'look for a runaway loop in the templates, or raise --render-timeout'],
  [/passed the memory limit/, () => 'look for a runaway loop in the templates, or raise --render-memory-mib'],
  [
    /: (InvalidImageName|ErrImagePull|ImagePullBackOff)\b.*:\d\.\d+e\+\d+"/,
    () => "the image's tag was read as a number: quote it",
  ],
  [/: (ErrImagePull|ImagePullBackOff)\b/, () => "check the image's name and tag, and the Pod's imagePullSecrets"],
];

/** One line on what to change, for a cause whose fix is known. */
export function hintFor(cause: string): string | undefined {
  // A container's log is not the cause.
  const [words = ''] = cause.split('\nIts log ends:');
  for (const [pattern, hint] of rules) {
    const match = pattern.exec(words);
    if (match) return hint(...match.slice(1)) || undefined;
  }
  return undefined;
}
