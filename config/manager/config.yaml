# The operator's settings: see controllers.Config. Replace this file in an overlay. As in the chart's
# values, it takes origin, tls, proxy, tokenService, signingKeys and incidents.
imagePullPolicy: IfNotPresent
