"""Check §4.2 and §4.3 of Becker and Li, "Quantum statistical learning via quantum Wasserstein
natural gradient", against derived results. The LaTeX is theirs."""

import sympy as sp

import qsymb as qs

theta = sp.Symbol("theta")


def check(label, expected, claim, reference, where=None):
    verdict = qs.verify(claim, reference, where)
    print(f"{label:<34}{str(verdict).splitlines()[0]}")
    assert verdict.status == expected


(Q,) = qs.Clifford(1).generators
rho = 1 + theta * Q
G = qs.Model(rho, [theta]).wasserstein_metric()
entropy = (rho * rho.log()).trace()
(motion,) = G.geodesic_equations()
g = r"\frac{\operatorname{artanh}(\theta)}{\theta}"

check("Example 2, G", "proved", rf"G_{{W}}(\theta)={g}.", G)
slope = r"\left(\frac{1}{\theta(1-\theta^2)}-\frac{\operatorname{artanh}(\theta)}{\theta^2}\right)"
check("(4.6)", "proved", rf"-\dot{{\theta}}^{{2}}{slope}-2\ddot{{\theta}}{g}=0", motion)
check(
    "The ODE behind (4.7)", "refuted", rf"\frac{{d}}{{dt}}\left(\dot{{\theta}}{g}\right)=0", motion
)
check(
    "(4.10)",
    "proved",
    r"\tfrac{1}{2}\begin{pmatrix}\log(1-\theta^{2})&\log\left(\frac{1+\theta}{1-\theta}\right)\\"
    r" \log\left(\frac{1+\theta}{1-\theta}\right)&\log(1-\theta^{2})\end{pmatrix}",
    rho.log().to_matrix(),
    G.domain,
)
check(
    "§4.2.2, R",
    "proved",
    r"R(\theta)=\frac{1}{2}\left(\log(1-\theta^{2})"
    r"+\theta\log\left(\frac{1+\theta}{1-\theta}\right)\right)",
    entropy,
    G.domain,
)
check("§4.2.2, the natural gradient", "refuted", r"-\theta", G.natural_gradient(entropy), G.domain)

Q1, Q2 = qs.Clifford(2).generators
output = (1 + sp.exp(-theta) * Q1 + (1 - sp.exp(-theta)) * Q2) / 2
laplacian = qs.Fermionic(2).laplacian(output, "anticommutator")
matrix, tangent = -laplacian.matrix([Q1, Q2, Q1 * Q2]), output.diff(theta)
metric = (tangent * laplacian.solve(tangent)).trace()

check(
    "(4.15)",
    "proved",
    r"\frac{1}{2}\left((1-e^{-\theta})Q_1-e^{-\theta}Q_2\right)+Q_1Q_2",
    -laplacian(Q1 * Q2),
)
check(
    "(4.16)",
    "proved",
    r"\frac{1}{2}\begin{pmatrix}1&0&1-e^{-\theta}\\ 0&1&-e^{-\theta}\\"
    r" 1-e^{-\theta}&-e^{-\theta}&2\end{pmatrix}",
    matrix,
)
check(
    "(4.17)",
    "proved",
    r"\frac{2}{2e^{\theta}+e^{2\theta}-2}\left(\begin{array}[]{ccc}"
    r"2e^{2\theta}-1&1-e^{\theta}&e^{\theta}\left(1-e^{\theta}\right)\\"
    r" 1-e^{\theta}&2e^{\theta}+e^{2\theta}-1&e^{\theta}\\"
    r" e^{\theta}\left(1-e^{\theta}\right)&e^{\theta}&e^{2\theta}\\ \end{array}\right).",
    matrix.inv(),
    theta > 0,
)
first = (
    r"\frac{e^{-2\theta}\left((2e^{2\theta}-1)-2(1-e^{\theta})"
    r"+(2e^{\theta}+e^{2\theta}-1)\right)}{4e^{\theta}+2e^{2\theta}-2}"
)
second = r"\frac{3-4e^{-2\theta}+6e^{-\theta}}{4e^{\theta}+2(e^{2\theta}-1)}"
mended = r"\frac{3+4e^{-\theta}-4e^{-2\theta}}{2(e^{2\theta}+2e^{\theta}-2)}"
check("(4.18), first form", "refuted", first, metric, theta > 0)
check("(4.18), second form", "refuted", second, metric, theta > 0)
check("(4.18), corrected", "proved", mended, metric, theta > 0)
