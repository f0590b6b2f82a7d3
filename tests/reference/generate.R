# Writes planted.csv and expected.json, the values that tests/test_against_r.py holds regdiag to.
# Run it from this folder: Rscript generate.R
# Debian: r-cran-lmtest r-cran-car r-cran-nortest r-cran-tseries r-cran-strucchange r-cran-urca r-cran-sandwich
#         r-cran-nlme r-cran-survival r-cran-forecast r-cran-jsonlite
suppressMessages(for (p in c("lmtest", "car", "nortest", "tseries", "strucchange", "urca", "sandwich", "nlme", "splines")) {
  library(p, character.only = TRUE)
})

expected <- list()
case <- NULL
put <- function(path, value) expected[[case]][[path]] <<- as.numeric(value)
check <- function(id, statistic, p = NULL) {
  put(paste0("checks/", id, "/statistic"), statistic)
  if (!is.null(p)) put(paste0("checks/", id, "/p_value"), p)
}
test <- function(id, h) check(id, h$statistic, h$p.value)
added <- function(id, small, large) with(anova(small, large), check(id, F[2], `Pr(>F)`[2]))
estimates <- function(b, V, df = NULL) {
  put("estimate", b)
  put("std_error", sqrt(diag(V)))
  if (!is.null(df)) put("p_value", 2 * pt(-abs(b / sqrt(diag(V))), df))
}
rmse <- function(e) sqrt(mean(e^2))
back <- function(x, k = 1) c(rep(NA, k), head(x, -k))

# ---- one table, with a sound response and one for each planted defect ----

set.seed(20)
n <- 300
d <- data.frame(quarter = sprintf("%dQ%d", 1940 + (1:n - 1) %/% 4, (1:n - 1) %% 4 + 1), t = 1:n)
d$a <- as.numeric(arima.sim(list(ar = 0.6), n))
d$b <- 0.6 * d$a + rnorm(n)
d$c <- exp(rnorm(n, 1, 0.7))
d$g <- sample(c("p", "q", "r"), n, TRUE)
d$block <- sample(1:25, n, TRUE)
d$w <- runif(n, 0.5, 3)
line <- 10 + d$a - 0.5 * d$b + 0.2 * d$c
d$y <- line + rnorm(n)
d$curved <- line + 0.5 * d$b^2 + rt(n, 5)
d$tailed <- line + 3 * (rank(d$a) > n - 12) + rnorm(n)
d$broken <- line + 3 * (d$t > 150) + rnorm(n)
d$fanned <- line + 5^(rank(d$b) / n) * rnorm(n)
d$serial <- line + as.numeric(arima.sim(list(ar = 0.55), n))
d$slipped <- d$y + 25 * (d$t %in% c(40, 200))
d$saturating <- 8 * (1 - exp(-0.4 * d$c)) + 0.3 * rnorm(n)
d$twin <- d$a + 0.05 * rnorm(n)
d$walk <- cumsum(rnorm(n))
d$other_walk <- cumsum(rnorm(n))
d$holed <- replace(d$a, c(5, 9, 77), NA)
d$coded <- replace(d$b, c(11, 12), -999)
numeric <- vapply(d, is.double, NA)
d[numeric] <- round(d[numeric], 6)
write.csv(d, "planted.csv", row.names = FALSE, quote = FALSE)

case <- "battery"
m <- lm(y ~ a + b + c, d)
e <- unname(resid(m))
X <- model.matrix(m)
estimates(coef(m), vcov(m), df.residual(m))
put("model/log_likelihood", logLik(m))
put("model/aic", AIC(m) - 2)
put("model/bic", BIC(m) - log(n))
put("model/residual_quantiles", quantile(e))
put("model/sst", sum(anova(m)$`Sum Sq`))
check("rows_per_coefficient", nobs(m) / length(coef(m)))
check("response_values", length(unique(d$y)))
check("valid_ranges", sum(d$c > 8))
check("history_length", n / 4)
check("downturn_coverage", mean(c(all(c("1950Q1", "1951Q4") %in% d$quarter), "1930Q1" %in% d$quarter)))
check("proxy_share", mean(d$quarter <= "1949Q4" | d$g == "r"))
check("predictor_outliers", max(sapply(d[c("a", "b", "c")], function(x) mean(abs(x - mean(quantile(x, c(1, 3) / 4))) > 3.5 * IQR(x)))))
with(outlierTest(m, cutoff = Inf, n.max = 1), check("outliers", abs(rstudent), min(1, bonf.p, na.rm = TRUE)))
check("leverage", max(hatvalues(m)))
check("cooks_distance", max(cooks.distance(m)))
check("dominant_row", abs(rstudent(m)[which.max(cooks.distance(m))]))
check("dffits", max(abs(dffits(m))))
check("dfbetas", max(abs(dfbetas(m))))
without <- coef(summary(update(m, subset = cooks.distance(m) <= 4 / n)))
put("checks/cooks_distance/tables/refit/rows/without", without[, 1])
put("checks/cooks_distance/tables/refit/rows/p_without", without[, 4])
check("adj_r_squared", summary(m)$adj.r.squared)
check("exact_fit", 1 - summary(m)$r.squared)
with(waldtest(m), check("f_test", F[2], `Pr(>F)`[2]))
slopes <- coef(summary(m))[-1, ]
check("t_test", slopes[which.max(slopes[, 4]), 3], max(slopes[, 4]))
with(drop1(m, test = "F")[-1, ], check("dropout", min(`F value`), max(`Pr(>F)`)))
put("checks/dropout/tables/omitted/rows/aic", sapply(list(m, update(m, . ~ . - a), update(m, . ~ . - b), update(m, . ~ . - c)), AIC) - 2)
with(add1(m, ~ . + g + w, test = "F")[-1, ], check("candidates", `F value`[which.min(`Pr(>F)`)], min(`Pr(>F)`)))
check("expected_signs", sum(coef(m)[c("a", "b")] < 0))
test("reset", resettest(m, power = 2:3))
by_fit <- lm(y ~ a + b + c, d[order(fitted(m)), ])
test("rainbow", raintest(by_fit))
test("harvey_collier", harvtest(by_fit))
test("goldfeld_quandt", gqtest(by_fit, fraction = 0.2, alternative = "two.sided"))
test("chow", sctest(y ~ a + b + c, data = d, type = "Chow", point = 120))
test("sup_f", sctest(Fstats(y ~ a + b + c, data = d, from = 0.15)))
test("cusum", sctest(efp(y ~ a + b + c, data = d, type = "Rec-CUSUM")))
test("breusch_pagan", bptest(m))
test("white", bptest(m, ~ (a + b + c)^2 + I(a^2) + I(b^2) + I(c^2), data = d))
squares <- embed(e^2, 5)
arch <- nrow(squares) * summary(lm(squares[, 1] ~ squares[, -1]))$r.squared
check("arch_lm", arch, pchisq(arch, 4, lower.tail = FALSE))
test("breusch_godfrey", bgtest(m, order = 4))
test("ljung_box", Box.test(e, 8, "Ljung-Box"))
test("runs", runs.test(factor(e > median(e))))
z <- (sum(diff(e) > 0) - (n - 1) / 2) / sqrt((n + 1) / 12)
check("difference_sign", z, 2 * pnorm(-abs(z)))
check("ordered_dependence", (acf(e[order(d$w)], 1, plot = FALSE)$acf[2] + 1 / n) * sqrt(n))
added("group_correlation", lm(e ~ 1), lm(e ~ d$g))
test("shapiro_wilk", shapiro.test(e))
test("error_shape", shapiro.test(e))
test("anderson_darling", ad.test(e))
test("kolmogorov_smirnov", ks.test(scale(e)[, 1], "pnorm", exact = TRUE))
check("lilliefors", lillie.test(e)$statistic)
test("jarque_bera", jarque.bera.test(e))
check("vif", max(vif(m)))
check("correlation", max(abs(cor(X[, -1])[lower.tri(diag(3))])))
check("condition_index", kappa(scale(X, FALSE, sqrt(colSums(X^2))), exact = TRUE))
check("adf", ur.df(e, "drift", 4)@teststat[1])
check("engle_granger", ur.df(e, "none", 4)@teststat[1])
check("kpss", ur.kpss(e, "mu", use.lag = 5)@teststat)
check("press", sum(rstandard(m, type = "predictive")^2))
origins <- seq(150, 285, 15)
ahead <- unlist(lapply(origins, function(o) d$y[o + 1:15] - predict(update(m, subset = t <= o), d[o + 1:15, ])))
put("backtest/one_step/rmse", rmse(ahead))
windows <- sapply(seq(120, 300, 15), function(end) coef(update(m, subset = t > end - 120 & t <= end)))
check("sign_stability", sum(rowSums(windows * coef(m) < 0)[-1] > 0))

case <- "short"
m <- lm(serial ~ a + b + c, d[1:40, ])
test("durbin_watson", dwtest(m, alternative = "two.sided", exact = TRUE, iterations = 200))
test("breusch_pagan", bptest(m, studentize = FALSE))
added("chow", m, update(m, . ~ . * g))

# ---- the deciding scans: the F test of the planted term, on clipped residuals ----

clipped <- function(m) {
  q <- sort(resid(m))[floor(c(0.05, 0.25, 0.5, 0.75, 0.95) * n) + 1]
  reach <- 3 * (q[4] - q[2]) / 1.349
  unname(resid(lm(pmin(pmax(resid(m), min(q[3] - reach, q[1])), max(q[3] + reach, q[5])) ~ a + b + c, d)))
}
planted <- function(response, id, term) {
  case <<- response
  d$e <- clipped(lm(d[[response]] ~ a + b + c, d))
  added(id, lm(e ~ a + b + c, d), lm(reformulate(c("a", "b", "c", term), "e"), d))
}
planted("curved", "curvature", "I(b^2)")
planted("tailed", "tail_bend", "I(rank(a) > 288)")
planted("broken", "break_scan", "I(t > 150)")

case <- "fanned"
m <- lm(fanned ~ a + b + c, d)
test("lilliefors", lillie.test(resid(m)))
u <- clipped(m) / sqrt(1 - hatvalues(m))
check("spread_scan", anova(lm(abs(u) - mean(sign(u)) * u ~ ceiling(rank(d$b) / 3)))$F[1])

case <- "serial"
m <- lm(serial ~ a + b + c, d)
u <- clipped(m)
earlier <- c(0, head(u, -1))
Q <- qr.Q(m$qr)
gain <- (sum(earlier * u) + sum(u^2) / (n - 4) * sum(Q[-1, ] * Q[-n, ]))^2 / deviance(lm(earlier ~ Q))
check("serial_scan", gain / ((sum(u^2) - gain) / (n - 5)))

case <- "slipped"
p <- predict(lm(slipped ~ a + b + c, d[-c(40, 200), ]), d[c(40, 200), ], se.fit = TRUE)
check("influential_rows", max(abs(d$slipped[c(40, 200)] - p$fit) / sqrt(p$se.fit^2 + p$residual.scale^2)))

case <- "collinear"
m <- lm(y ~ a + twin, d)
check("collinear_terms", vif(m)[1])
check("weak_t", waldtest(m)$`Pr(>F)`[2] < 0.01 && all(coef(summary(m))[-1, 4] > 0.05))

case <- "spurious"
check("spurious_regression", acf(resid(lm(walk ~ other_walk, d)), 1, plot = FALSE)$acf[2])
units <- lapply(d[c("walk", "other_walk")], ur.df, "drift", 4)
check("integration_orders", sum(sapply(units, function(u) u@teststat[1] > u@cval[1, "5pct"])))
put("checks/integration_orders/tables/orders/rows/adf", sapply(units, function(u) u@teststat[1]))

case <- "untidy"
twice <- d[c(1:n, 100:109), ]
used <- twice[!is.na(twice$holed), ]
check("missing_values", mean(is.na(twice$holed)))
check("special_values", sum(used$coded == -999))
check("duplicates", mean(duplicated(used)))
check("time_order", sum(duplicated(used$quarter)))

# ---- estimators, covariances and transforms ----

m <- lm(fanned ~ a + b + g, d)
for (type in c("HC0", "HC1", "HC2", "HC3", "HAC", "cluster")) {
  case <- type
  robust <- function(m) switch(type, HAC = NeweyWest(m, 5, prewhite = FALSE, adjust = TRUE), cluster = vcovCL(m, d$block), vcovHC(m, type))
  estimates(coef(m), robust(m), if (type == "cluster") 24 else df.residual(m))
  put("checks/dropout/values/terms/g", waldtest(m, . ~ . - g, vcov = robust(m))$F[2])
  larger <- lm(fanned ~ a + b + g + I(fitted(m)^2), d)
  check("reset", coeftest(larger, robust(larger))[6, 3]^2)
}
check("cluster_count", length(unique(d$block)))
case <- "HC3"
smaller <- update(m, subset = cooks.distance(m) <= 4 / n)
put("checks/cooks_distance/tables/refit/rows/p_without", coeftest(smaller, vcovHC(smaller))[, 4])
case <- "mle"
m <- survival::survreg(survival::Surv(y) ~ a + b, d, dist = "gaussian")
estimates(coef(m), vcov(m)[1:3, 1:3], Inf)
case <- "wls"
m <- lm(y ~ a + b, d, weights = w)
estimates(coef(m), vcov(m), df.residual(m))
put("model/log_likelihood", logLik(m))
put("model/r_squared", summary(m)$r.squared)
put("prediction", predict(m, d[1:2, ], interval = "prediction", weights = d$w[1:2]))
case <- "gls"
m <- gls(serial ~ a + b, d, correlation = corAR1(0.5, fixed = TRUE), method = "ML")
estimates(coef(m), vcov(m), n - 3)
put("model/log_likelihood", logLik(m))
for (case in c("ar1", "ar1_gaps")) {
  rows <- if (case == "ar1") d else d[!is.na(d$holed), ]
  m <- gls(serial ~ a + b, rows, correlation = corAR1(form = ~t), method = "ML")
  estimates(coef(m), vcov(m))
  put("model/rho", coef(m$modelStruct$corStruct, unconstrained = FALSE))
  put("model/log_likelihood", logLik(m))
}
case <- "nls"
m <- nls(saturating ~ top * (1 - exp(-rate * c)), d, list(top = 5, rate = 1), nls.control(tol = 1e-7))
estimates(coef(m), vcov(m), df.residual(m))
case <- "bases"
m <- lm(y ~ poly(a, 3) + bs(b, df = 5) + ns(c, df = 3) + scale(w), d)
estimates(coef(m), vcov(m))
put("checks/vif/values/terms/poly(a, 3)", vif(m)[1, 1])
put("prediction", suppressWarnings(predict(m, transform(d[1:2, ], b = b + 6, c = c + 30), interval = "prediction")))
case <- "smearing"
m <- lm(log(y) ~ a + b, d)
p <- exp(predict(m, d[1:2, ], interval = "prediction"))
put("prediction", cbind(p[, 1] * mean(exp(resid(m))), p[, 2:3]))

# ---- a panel ----

case <- "panel"
firms <- read.csv("../../sample_data/firms.csv")
m <- lm(invest ~ value + capital + firm, firms)
check("durbin_watson", sum(unlist(tapply(resid(m), firms$firm, diff))^2) / deviance(m))
put("model/within_r_squared", 1 - deviance(m) / deviance(lm(invest ~ firm, firms)))
moves <- sapply(unique(firms$firm), function(f) (coef(update(m, subset = firm != f))[2:3] - coef(m)[2:3]) / sqrt(diag(vcov(m)))[2:3])
squares <- anova(lm(resid(m) ~ factor(firms$year)))$`Sum Sq`
check("common_shocks", squares[1] / 19 / (squares[2] / (df.residual(m) - 19)))
check("entity_influence", max(abs(moves)))

# ---- the stress-test review: backtests, scenarios, challengers and monitoring ----

folder <- "../../sample_data/stress_test/"
economy <- read.csv(paste0(folder, "economy.csv"))
terms_of <- function(x) with(x, data.frame(
  change = unemployment - back(unemployment), before = back(unemployment - back(unemployment)),
  growth = log(gdp) - back(log(gdp)), rate = back(tbill - back(tbill), 4)
))
project <- function(x, rows) {
  for (i in rows) x$unemployment[i] <- x$unemployment[i - 1] + predict(m, terms_of(x)[i, ])
  x$unemployment[rows]
}
at <- function(quarter) match(quarter, economy$quarter)
train <- at("1961Q1"):at("2007Q1")
all_terms <- terms_of(economy)
m <- lm(change ~ ., all_terms[train, ])
errors_on <- function(rows) all_terms$change[rows] - predict(m, all_terms[rows, ])
covered <- function(rows) {
  band <- predict(m, all_terms[rows, ], interval = "prediction")
  mean(all_terms$change[rows] >= band[, 2] & all_terms$change[rows] <= band[, 3])
}
drift <- function(rows) max(abs(colMeans(all_terms[rows, -1]) - colMeans(all_terms[train, -1])) / sapply(all_terms[train, -1], sd))
moved <- function(rows) max(abs(coef(lm(change ~ ., all_terms[c(train, rows), ])) - coef(m)) / sqrt(diag(vcov(m))))
beyond <- function(x) max(sapply(2:4, function(j) pmax(min(all_terms[train, j]) - x[[j]], x[[j]] - max(all_terms[train, j]), 0) / sd(all_terms[train, j])))

case <- "stress_test"
holdout <- at("2007Q2"):at("2009Q2")
e <- errors_on(holdout)
check("holdout_scored", mean(is.na(e)))
check("forecast_error", rmse(e))
check("forecast_bias", mean(e))
check("forecast_mape", mean(abs(e / economy$unemployment[holdout])))
check("dynamic_error", rmse(economy$unemployment[holdout] - project(economy, holdout)))
check("interval_coverage", covered(holdout))
check("naive_benchmark", rmse(e) / rmse(all_terms$change[holdout]))
check("coefficient_drift", moved(holdout))
check("predictor_drift", drift(holdout))
check("replication", sum(abs(read.csv(paste0(folder, "submitted.csv"))$estimate - coef(m)) > 5e-6))
scenarios <- read.csv(paste0(folder, "scenarios.csv"))
future <- nrow(economy) + 1:9
joined <- lapply(split(scenarios, factor(scenarios$scenario, unique(scenarios$scenario))), function(s) {
  rbind(economy[c("unemployment", "gdp", "tbill")], data.frame(unemployment = NA, s[c("gdp", "tbill")]))
})
paths <- sapply(joined, project, future)
put("scenarios/adverse/prediction", paths[, "adverse"])
check("scenario_order", sum(diff(colMeans(paths)) <= 0))
check("scenario_range", sum(sapply(joined, function(x) beyond(replace(terms_of(x)[future, ], "before", 0)) > 0)))
last <- tail(train, 8)
shocked <- economy
shocked$gdp[last] <- shocked$gdp[last] + sd(diff(economy$gdp[train]))
check("sensitivity", abs(project(shocked, last) - project(economy, last))[8])

case <- "compare"
simpler <- update(m, . ~ . - before)
put("tables/nested/rows/f", anova(simpler, m)$F[2])
with(forecast::dm.test(e, all_terms$change[holdout] - predict(simpler, all_terms[holdout, ])), {
  put("tables/accuracy/rows/statistic", statistic)
  put("tables/accuracy/rows/p_value", p.value)
})

case <- "monitor"
new <- at("2007Q2"):nrow(economy)
recent <- tail(new, 8)
check("new_rows", length(new))
check("unscored_rows", mean(is.na(errors_on(recent))))
check("revised_history", sum(economy != read.csv(paste0(folder, "economy.csv"))))
check("stale_data", as.Date("2009-11-15") - as.Date("2009-10-01"))
check("recent_bias", mean(errors_on(recent)))
check("recent_error", rmse(errors_on(recent)))
check("interval_breaches", covered(recent))
check("recent_drift", drift(recent))
check("extrapolation", beyond(all_terms[recent, ]))
check("refit_shift", moved(new))

jsonlite::write_json(expected, "expected.json", auto_unbox = TRUE, digits = NA, pretty = TRUE)
