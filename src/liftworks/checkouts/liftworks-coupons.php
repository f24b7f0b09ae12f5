<?php
/**
 * Plugin Name: liftworks coupons
 * Description: Applies whichever of the coupons liftworks-1, liftworks-2, ... fits the cart, unless it has another.
 */

defined( 'ABSPATH' ) || exit;

function liftworks_is_ours( $code ) {
	return 1 === preg_match( '/^liftworks-\d+$/', $code );
}

function liftworks_fitting_codes( $cart ) {
	$discounts = new WC_Discounts( $cart );
	for ( $number = 1; wc_get_coupon_id_by_code( "liftworks-$number" ); $number++ ) {
		if ( true === $discounts->is_coupon_valid( new WC_Coupon( "liftworks-$number" ) ) ) {
			return array( "liftworks-$number" );
		}
	}
	return array();
}

add_action(
	'woocommerce_after_calculate_totals',
	function ( $cart ) {
		static $busy = false; // calculate_totals() below runs this action again.
		if ( $busy || $cart !== WC()->cart || ! wc_coupons_enabled() ) {
			return;
		}
		$applied = array_values( $cart->get_applied_coupons() );
		$typed   = array_values( array_diff( $applied, array_filter( $applied, 'liftworks_is_ours' ) ) );
		$wanted  = $typed || $cart->is_empty() ? $typed : liftworks_fitting_codes( $cart );
		if ( $wanted !== $applied ) {
			$busy = true;
			$cart->set_applied_coupons( $wanted );
			$cart->calculate_totals();
			$busy = false;
		}
	}
);

// Ours are for individual use, and would otherwise make WooCommerce refuse every code that a customer types.
add_filter(
	'woocommerce_apply_with_individual_use_coupon',
	function ( $allowed, $typed, $applied ) {
		return $allowed || liftworks_is_ours( $applied->get_code() );
	},
	10,
	3
);
