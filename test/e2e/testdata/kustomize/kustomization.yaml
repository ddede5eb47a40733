resources: [../../../../config/default]
images:
  - {name: chokepoint, newName: chokepoint.test/chokepoint, newTag: e2e}
