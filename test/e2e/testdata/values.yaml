image: {repository: chokepoint.test/chokepoint, tag: e2e, pullPolicy: Never}
signingKeys: {signAfter: 5s}
