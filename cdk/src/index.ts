export * from './capacity-options';
export * from './capacity-provider-settings';
export * from './cluster-capacity-providers';
export * from './cluster-capacity-providers-props';
export * from './function-options';
export * from './options';
export * from './service-capacity-provider-strategy';
