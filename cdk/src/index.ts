export * from './capacity-provider-settings';
export * from './cluster-capacity-providers';
export * from './cluster-capacity-providers-props';
export * from './options';
export * from './service-capacity-provider-strategy';
