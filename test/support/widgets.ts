export const widgets = { group: 'example.com', version: 'v1', plural: 'widgets', kind: 'Widget', namespaced: true };

const spec = {
  type: 'object',
  'x-kubernetes-preserve-unknown-fields': true,
  properties: { tags: { type: 'array', items: { type: 'string' } } },
};

/** A custom kind that keeps any field. Only `spec.tags` has a type. */
export const widgetCrd = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'widgets.example.com' },
  spec: {
    group: 'example.com',
    scope: 'Namespaced',
    names: { plural: 'widgets', kind: 'Widget' },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        schema: {
          openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true, properties: { spec } },
        },
      },
    ],
  },
};

/** The same kind in a group of its own, for a test that shares its cluster. */
export const crdOf = (group: string) => ({
  ...widgetCrd,
  metadata: { name: `widgets.${group}` },
  spec: { ...widgetCrd.spec, group },
});
